"""The thinking controls that each vendor's models refuse. Each function yields complaints.

A model of another name takes anything.
"""

import re


def _version(pattern, model):
    found = re.search(pattern, model)
    return (int(found["major"]), int(found["minor"] or 0)) if found else None


def of_claude(model, body):
    version = _version(r"claude-(?:[a-z]+-)?(?P<major>\d)(?:[-.](?P<minor>\d)(?!\d))?", model)
    if version is None:
        return
    thinking, effort = body.get("thinking", {}), body.get("output_config", {}).get("effort")
    if thinking and thinking["type"] not in _claudes_modes(model, version):
        yield f'"thinking.type.{thinking["type"]}" is not supported for this model.'
    if thinking.get("type") == "enabled":
        if not 1024 <= thinking["budget_tokens"] < body["max_tokens"]:
            yield "thinking.budget_tokens must be at least 1024, and less than max_tokens."
    elif "budget_tokens" in thinking:
        yield "thinking.budget_tokens: Extra inputs are not permitted"
    if effort and effort not in _claudes_efforts(model, version):
        yield f"This model does not support the effort parameter {effort}."


def _claudes_modes(model, version):
    if version < (3, 7):
        return []
    if version < (4, 6):
        return ["enabled", "disabled"]
    if version == (4, 6):
        return ["adaptive", "enabled", "disabled"]
    if "fable" in model or ("opus" in model and version >= (5, 5)):
        return ["adaptive"]
    return ["adaptive", "between_tools" if "sonnet" in model and version >= (5, 5) else "disabled"]


def _claudes_efforts(model, version):
    if version < (4, 6):
        return ["low", "medium", "high"] if "opus" in model and version == (4, 5) else []
    return ["low", "medium", "high", "max", *(["xhigh"] if version > (4, 6) else [])]


def _gpt_version(model):
    """The o series has the controls of GPT-5."""
    if re.match(r"o\d", model):
        return (5, 0)
    return _version(r"^gpt-(?P<major>\d)(?:\.(?P<minor>\d))?", model)


def _of_gpt(version, effort):
    since = {"none": (5, 1), "xhigh": (5, 2), "max": (5, 6)}
    if effort and version < since.get(effort, (5, 0)):
        yield f"Unsupported value: 'reasoning.effort' does not support '{effort}' with this model."


def of_chat(model, body):
    if (version := _gpt_version(model)) is None:
        return
    effort = body.get("reasoning_effort")
    yield from _of_gpt(version, effort)
    if version >= (5, 0) and "max_tokens" in body:
        yield "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    if version >= (5, 4) and body.get("tools") and effort not in (None, "none"):
        yield "Function tools with reasoning_effort are not supported. Use /v1/responses instead."


def of_responses(model, body):
    if (version := _gpt_version(model)) is None:
        return
    yield from _of_gpt(version, body.get("reasoning", {}).get("effort"))
    if version < (5, 0) and ("reasoning" in body or "include" in body):
        yield "Unsupported parameter: 'reasoning.summary' is not supported with this model."


def of_gemini(model, body):
    version = _version(r"^gemini-(?P<major>\d)(?:\.(?P<minor>\d))?", model)
    config = body.get("generationConfig", {}).get("thinkingConfig")
    if version is None or config is None:
        return
    budget, level = config.get("thinkingBudget"), config.get("thinkingLevel")
    if version < (2, 5):
        yield "The model does not support thinking."
    if level and (budget is not None or version < (3, 0)):
        yield "Thinking level is not supported for this model."
    if level and level not in ("LOW", "MEDIUM", "HIGH", "XHIGH" if version >= (4, 0) else ""):
        yield f"Thinking level {level} is not supported for this model."
    if budget == 0 and (version >= (3, 0) or "pro" in model):
        yield "Budget 0 is invalid. This model only works in thinking mode."
    if budget and budget > (32_768 if "pro" in model else 24_576):
        yield f"The thinking budget {budget} is invalid."


def of_ollama(model, body):
    think = body.get("think")
    if think and re.match(r"llama|gemma[23]|qwen2", model):
        yield f'"{model}" does not support thinking'
    if isinstance(think, str) and think not in ("low", "medium", "high", "max"):
        yield f'invalid think value: "{think}"'
