"""What the scripted server signs, and the one signature that it is sent: AWS's."""

import base64
import hashlib
import hmac
import json
import re
from urllib.parse import parse_qsl, quote

from support.received import without_cache_marks

AWS_KEY_ID = "AKIDSCRIPTED"
AWS_SECRET = "scripted/secret+0123456789"
_AUTHORIZATION = re.compile(
    r"AWS4-HMAC-SHA256 Credential=(?P<key>\w+)/(?P<scope>\d{8}/[\w-]+/bedrock/aws4_request), ?"
    r"SignedHeaders=(?P<names>[\w;-]+), ?Signature=(?P<signature>\w+)"
)


def digest(*values):
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def of_claude(body, messages):
    """Signed reasoning is bound to the system prompt, the tools and every earlier message."""
    earlier = [
        (message["role"], block)
        for message in without_cache_marks(messages)
        for block in message["content"]
        if "thinking" not in block["type"]
    ]
    bound = [without_cache_marks(body.get("system")), body.get("tools"), earlier]
    return hashlib.sha256(json.dumps(bound).encode()).hexdigest()


def of_gemini(part):
    """It holds only on the part that it came with."""
    subject = part["functionCall"]["name"] if "functionCall" in part else part.get("text")
    return base64.b64encode(digest("gemini", subject)[:24].encode()).decode()


def of_openai(item_id):
    return f"gAAAA{digest('openai', item_id)[:24]}"


def is_signed_for_aws(request, method):
    """Signature Version 4, worked out here so that botocore is not its own judge."""
    given = _AUTHORIZATION.fullmatch(request.headers.get("authorization", ""))
    if given is None or given["key"] != AWS_KEY_ID:
        return False
    names = given["names"].split(";")
    required = {"host", "x-amz-date", *(n for n in request.headers if n.startswith("x-amz-"))}
    if not required <= set(names) <= set(request.headers):
        return False
    query = sorted(parse_qsl(request.path.partition("?")[2], keep_blank_values=True))
    canonical = [
        method,
        quote(request.route),  # escaped a second time
        "&".join(f"{quote(name, safe='')}={quote(value, safe='')}" for name, value in query),
        "".join(f"{name}:{' '.join(request.headers[name].split())}\n" for name in names),
        given["names"],
        hashlib.sha256(request.raw_body).hexdigest(),
    ]
    hashed = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    text = "\n".join(["AWS4-HMAC-SHA256", request.headers["x-amz-date"], given["scope"], hashed])
    key = f"AWS4{AWS_SECRET}".encode()
    for step in [*given["scope"].split("/"), text]:
        key = hmac.digest(key, step.encode(), "sha256")
    return key.hex() == given["signature"]
