"""Sign requests with the standard AWS credential chain. botocore is slow, so this blocks."""

import re
from importlib.util import find_spec
from typing import Any

from ketch.llm.adapters.wire import HttpRequest
from ketch.llm.failures import Cause, ModelError

_USUAL_REGION = "us-east-1"


class Signer:
    def __init__(self) -> None:
        self._session: Any = None
        # What the last request was signed with, to be kept out of all output.
        self.secrets: list[str] = []

    def region(self, named: str) -> str:
        if not named and find_spec("botocore"):
            named = self._guarded(lambda session: session.get_config_variable("region"))
        if named and not re.fullmatch(r"[a-z0-9-]+", named):
            raise ModelError(f"{named!r} is no AWS region. Check AWS_REGION", Cause.REFUSED)
        return named or _USUAL_REGION

    def signed(self, http: HttpRequest, region: str) -> HttpRequest:
        if not find_spec("botocore"):
            raise ModelError(
                "AWS credentials need an extra. Run: pip install 'ketch[bedrock]'. "
                "A key in AWS_BEARER_TOKEN_BEDROCK needs none",
                Cause.REFUSED,
            )
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        credentials = self._guarded(_frozen_credentials)
        self.secrets = [credentials.secret_key, credentials.token or ""]
        method = "GET" if http.body is None else "POST"
        request = AWSRequest(method, http.url, http.headers, http.body)
        SigV4Auth(credentials, "bedrock", region).add_auth(request)
        return HttpRequest(http.url, dict(request.headers), http.body)

    def forget(self) -> None:
        """So that a new login is seen."""
        self._session = None

    def _guarded(self, work: Any) -> Any:
        from botocore.exceptions import BotoCoreError, ClientError
        from botocore.session import Session

        try:
            self._session = self._session or Session()
            return work(self._session)
        except (BotoCoreError, ClientError, OSError, ValueError) as error:
            # The last two come from a credential_process that is missing, or prints no JSON.
            self.forget()
            problem = str(error).rstrip(". ")
            raise ModelError(f"the AWS credentials failed: {problem}", Cause.BAD_KEY) from error


def _frozen_credentials(session: Any) -> Any:
    credentials = session.get_credentials()
    if credentials is None:
        raise ModelError("no AWS credentials were found", Cause.BAD_KEY)
    return credentials.get_frozen_credentials()
