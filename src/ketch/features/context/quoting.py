"""Messages as plain text, for a summary's input and for recall."""

from ketch.llm.messages import Block, Image, Message, Text, ToolAnswer, ToolCall


def plain(message: Message) -> str:
    speaker = "You" if message.role == "assistant" else "User"
    return "\n".join(filter(None, (_quoted(block, speaker) for block in message.blocks)))


def _quoted(block: Block, speaker: str) -> str:
    match block:
        case Text():
            return block.text if block.text.startswith("<note>") else f"{speaker}: {block.text}"
        case ToolCall():
            return f"You called {block.name} {block.arguments}"
        case ToolAnswer():
            return f"{'Failed' if block.is_error else 'Result'}, as data: {block.text}"
        case Image():
            return "[An image]"
    return ""
