"""Bedrock without a bearer key: SigV4, and the credential chain."""

from contextlib import closing
from datetime import datetime
from pathlib import Path

import msgspec
import pytest
from support import exchange, wires
from support.signatures import AWS_KEY_ID, AWS_SECRET

from ketch.llm import aws
from ketch.llm.adapters import bedrock
from ketch.llm.endpoint import Key
from ketch.llm.failures import Cause, ModelError

pytestmark = pytest.mark.xdist_group("sdks")

ARN = "arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.anthropic.claude-x-v1:0"
PROFILE = f"aws_access_key_id = {AWS_KEY_ID}\naws_secret_access_key = {AWS_SECRET}\n"


def keyless(server, model=None, region=""):
    target = exchange.endpoint("bedrock", model, server.url)
    return msgspec.structs.replace(target, key=Key(source="A_VARIABLE"), region=region)


def write_aws_file(name, text):
    folder = Path.home() / ".aws"
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(text)


def set_credentials(monkeypatch, secret=AWS_SECRET, token=None):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", AWS_KEY_ID)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret)
    if token:
        monkeypatch.setenv("AWS_SESSION_TOKEN", token)


def failure(server):
    with pytest.raises(ModelError) as caught:
        exchange.over_http(keyless(server))
    return caught.value


@pytest.mark.parametrize(("name", "token"), [(wires.MODELS["bedrock"], None), (ARN, "a/token+=")])
def test_a_signature_is_the_one_that_botocores_client_makes(model, monkeypatch, name, token):
    monkeypatch.setattr("botocore.auth.get_current_datetime", lambda: datetime(2026, 1, 2, 3, 4, 5))
    set_credentials(monkeypatch, token=token)
    said = [{"role": "user", "content": [{"text": "é"}]}]
    model.script("theirs", "ours")
    with closing(exchange.aws_client(model.url, AWS_KEY_ID, AWS_SECRET, token)) as client:
        list(client.converse_stream(modelId=name, messages=said)["stream"])
    theirs, target = model.last, keyless(model, name)

    http = bedrock.encode(target, exchange.request())
    signed = aws.Signer().signed(msgspec.structs.replace(http, body=theirs.raw_body), "us-east-1")

    assert signed.url == model.url + theirs.path
    assert signed.headers["Authorization"] == theirs.headers["authorization"]
    assert exchange.over_http(target).message.text == "ours"
    assert (model.last.model, model.last.headers.get("x-amz-security-token")) == (name, token)


@pytest.mark.parametrize(
    ("profile", "named", "region"),
    [("default", "", "eu-west-3"), ("work", "", "eu-west-3"), ("work", "ap-south-1", "ap-south-1")],
)
def test_credentials_and_the_region_come_from_a_profile(model, monkeypatch, profile, named, region):
    section = profile
    if profile != "default":
        monkeypatch.setenv("AWS_PROFILE", profile)
        section = f"profile {profile}"
    write_aws_file("credentials", f"[{profile}]\n{PROFILE}")
    write_aws_file("config", f"[{section}]\nregion = eu-west-3\n")
    model.script("ok")

    assert exchange.over_http(keyless(model, region=named)).message.text == "ok"
    assert f"/{region}/bedrock/aws4_request" in model.last.key


def test_the_environment_comes_before_a_profile_and_a_wrong_secret_is_named(model, monkeypatch):
    write_aws_file("credentials", f"[default]\n{PROFILE}")
    set_credentials(monkeypatch, secret="a-wrong-secret")
    error = failure(model)
    assert (error.cause, len(model.requests)) == (Cause.BAD_KEY, 1)
    assert "Renew your AWS credentials" in str(error)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("[default]\n", "no AWS credentials"),
        ("not a section", "Unable to parse"),
        (f"[default]\naws_access_key_id = {AWS_KEY_ID}\n", "Partial credentials"),
        ("[default]\ncredential_process = ./no-such-program\n", "no-such-program"),
        ("[default]\ncredential_process = echo not-json\n", "credentials failed"),
    ],
)
def test_a_chain_that_gives_nothing_is_explained(model, config, words):
    write_aws_file("config", config)
    error = failure(model)
    assert (error.cause, model.requests) == (Cause.BAD_KEY, [])
    assert words in str(error)


def test_without_botocore_a_bearer_key_works_and_signing_names_the_extra(model, monkeypatch):
    monkeypatch.setattr(aws, "find_spec", lambda _name: None)
    model.script("ok")
    assert exchange.over_http(exchange.endpoint("bedrock", url=model.url)).message.text == "ok"
    assert "ketch[bedrock]" in str(failure(model))


def test_a_region_cannot_change_the_host():
    with pytest.raises(ModelError, match="no AWS region"):
        aws.Signer().region("example.test/")
