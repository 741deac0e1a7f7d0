"""What each vendor's words mean."""

import json

import pytest
from support import complaints

from ketch.llm import failures
from ketch.llm.failures import Cause

# A row is the status, the error's code if it tells anything, and its message.
OVERFLOW = [
    (400, "", "prompt is too long: 210000 tokens > 200000 maximum"),
    (400, "", "input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000"),
    (413, "request_too_large", "Request exceeds the maximum size"),
    (400, "context_length_exceeded", "Please reduce the length of your input."),
    (400, "", "Your input exceeds the context window of this model."),
    (400, "", "The input token count (1200000) exceeds the maximum number of tokens allowed"),
    (400, "", "The input token count exceeds the maximum number of tokens allowed 1048576."),
    (400, "", "The model returned the following errors: Input is too long for requested model."),
    (400, "", "Please reduce the length of the messages or completion."),
    (400, "", "This model's maximum context length is 131072 tokens. However, you requested more"),
    (400, "", "Prompt contains 140000 tokens, too large for model with 131072 maximum context"),
    (400, "", "This endpoint's maximum context length is 200000 tokens."),
    (400, "", "This model's maximum prompt length is 131072 but the request contains 537812"),
    (400, "", "decoded body exceeds 10485760 bytes"),
    (400, "", "The input (9000 tokens) is longer than the model's context length (8192 tokens)."),
    (400, "", "the request exceeds the available context size, try increasing it"),
    (500, "", "the request exceeds the available context size, try increasing it"),
    (400, "", "The number of tokens to keep from the prompt is greater than the context length"),
    (400, "", "the input length exceeds the context length"),
]
BAD_KEY = [
    (401, "authentication_error", "invalid x-api-key"),
    (401, "invalid_api_key", "Incorrect API key provided: sk-ab***yz."),
    (401, "", "Access denied due to invalid subscription key or wrong API endpoint."),
    (401, "", "No auth credentials found"),
    (400, "", "Incorrect API key provided: xa***yz."),
    (400, "", "API key not valid. Please pass a valid API key."),
    (400, "", "API key expired. Please renew the API key."),
    (403, "", "Your API key was reported as leaked. Please use another API key."),
    (403, "", "The security token included in the request is invalid."),
    (403, "", "The security token included in the request is expired"),
    (403, "", "The request signature we calculated does not match the signature you provided."),
    (403, "", "Authentication failed: Please make sure your API Key is valid."),
    (403, "", "Invalid API Key format: Must start with pre-defined prefix"),
    (403, "", "Bearer Token has expired"),
]
NO_MODEL = [
    (404, "not_found_error", "model: claude-nope"),
    (404, "model_not_found", "The model `nope` does not exist or you do not have access to it."),
    (400, "model_not_found", "The requested model 'nope' does not exist."),
    (404, "DeploymentNotFound", "The API deployment for this resource does not exist."),
    (404, "", "models/nope is not found for API version v1beta"),
    (400, "", "The provided model identifier is invalid."),
    (400, "model_decommissioned", "The model `old` has been decommissioned."),
    (400, "invalid_model", "Invalid model: nope"),
    (400, "", "Model Not Exist"),
    (400, "", "a/nope is not a valid model ID"),
    (401, "ModelError", "Model nope not supported"),
    (401, "ModelError", "Model nope is not supported"),
    (404, "", "model 'nope' not found"),
]
NO_MONEY = [
    (400, "", "Your credit balance is too low to access the Anthropic API."),
    (400, "", "You have reached your specified API usage limits."),
    (429, "enforced_spend_limit_reached", "Spend limit reached."),
    (429, "insufficient_quota", "You exceeded your current quota, please check your plan."),
    (429, "", "Your prepayment credits are depleted."),
    (429, "", "Your project has exceeded its monthly spending cap."),
    (429, "", "Too many tokens per day, please wait before trying again."),
    (429, "", "Your team has either used all available credits or reached its spending limit."),
    (403, "", "Your newly created team doesn't have any credits yet."),
    (402, "", "Insufficient Balance"),
    (402, "", "This request requires more credits, or fewer max_tokens."),
    (403, "", "Key limit exceeded (total limit)."),
    (429, "", "Rate limit exceeded: free-models-per-day."),
    (401, "CreditsError", "Insufficient balance."),
    # One request is over the plan's whole allowance, so waiting is no cure.
    (413, "rate_limit_exceeded", "Request too large for model `m` on tokens per minute (TPM)"),
    (429, "rate_limit_exceeded", "Request too large for gpt-4o on tokens per min (TPM)"),
]
TRANSIENT = [
    (429, "rate_limit_error", "This request would exceed the rate limit. Reduce the prompt length"),
    (429, "rate_limit_exceeded", "Rate limit reached for gpt-4.1 on tokens per min (TPM)"),
    (429, "rate_limit_exceeded", "Rate limit reached. Need more tokens? See /settings/billing"),
    (429, "", "Requests have exceeded token rate limit of your current OpenAI S0 pricing tier."),
    (429, "", "You exceeded your current quota, please check your plan and billing details."),
    (429, "", "Resource has been exhausted (e.g. check quota)."),
    (429, "", "Too many tokens, please wait before trying again."),
    (429, "", "Rate limit exceeded: free-models-per-min."),
    (529, "overloaded_error", "Overloaded"),
    (503, "", "The model is overloaded. Please try again later."),
]
BAD_CONTROL = [
    (400, "", '"thinking.type.enabled" is not supported for this model.'),
    (400, "", "When `thinking` is enabled, a final message must start with a thinking block"),
    (400, "", "Unsupported parameter: 'reasoning.effort' is not supported with this model."),
    (400, "", "Encrypted content is not supported with this model."),
    (400, "", "Your organization must be verified to generate reasoning summaries."),
    (400, "", "Thinking level is not supported for this model."),
    (400, "", "Budget 0 is invalid. This model only works in thinking mode."),
    (400, "", '"llama3.2" does not support thinking'),
]
BAD_REASONING = [
    (400, "", "Invalid `signature` in `thinking` block"),
    (400, "", "The block is bound to a different conversation"),
    (400, "", "Item 'rs_1' of type 'reasoning' was provided without its required following item."),
    (400, "invalid_encrypted_content", "The encrypted content could not be verified."),
    (404, "", "Item with id 'rs_1' not found. Items are not persisted when `store` is false."),
    (400, "", "Corrupted thought signature."),
]
TABLES = {
    Cause.OVERFLOW: OVERFLOW,
    Cause.BAD_KEY: BAD_KEY,
    Cause.NO_MODEL: NO_MODEL,
    Cause.NO_MONEY: NO_MONEY,
    Cause.TRANSIENT: TRANSIENT,
    Cause.BAD_CONTROL: BAD_CONTROL,
    Cause.BAD_REASONING: BAD_REASONING,
}


def googles_quota(quota_id):
    body = complaints.body("gemini", 429, "You exceeded your current quota.")
    body["error"]["details"] = [{"violations": [{"quotaId": quota_id}]}, {"retryDelay": "17s"}]
    return body


@pytest.mark.parametrize("cause", TABLES, ids=lambda cause: cause.name)
def test_a_vendors_words_have_their_cause(cause):
    misread = {}
    for status, code, message in TABLES[cause]:
        body = json.dumps({"error": {"code": code, "message": message}})
        if (found := failures.from_response(status, {}, body).cause) is not cause:
            misread[message] = found
    assert misread == {}


@pytest.mark.parametrize("cause", [Cause.OVERFLOW, Cause.NO_MONEY, Cause.TRANSIENT])
def test_they_mean_the_same_inside_a_stream(cause):
    for status, code, message in TABLES[cause]:
        error = {"code": status, "type": code, "message": message}
        assert failures.from_stream(error).cause is cause, message


@pytest.mark.parametrize("dialect", ["anthropic", "openai", "gemini", "bedrock", "ollama"])
def test_the_message_is_taken_out_of_each_vendors_shape(dialect):
    body = json.dumps(complaints.body(dialect, 400, "It is so."))
    assert str(failures.from_response(400, {}, body)) == "HTTP 400: It is so"


def test_googles_daily_quota_is_spent_but_its_minutes_is_waited_for():
    daily = googles_quota("GenerateRequestsPerDayPerProjectPerModel-FreeTier")
    assert failures.from_response(429, {}, json.dumps(daily)).cause is Cause.NO_MONEY

    brief = googles_quota("GenerateRequestsPerMinutePerProjectPerModel-FreeTier")
    before = failures.from_response(429, {}, json.dumps([brief]))
    for error in (before, failures.from_stream(brief["error"])):
        assert (error.cause, error.retry_after) == (Cause.TRANSIENT, 17)
