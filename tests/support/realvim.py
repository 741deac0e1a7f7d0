"""Plays key sequences through one real Vim process, and through ketch's own engine."""

import json
import subprocess
from typing import NamedTuple

from ketch.frontends.tui.vim.machine import Vim

REGISTERS = '"-0123456789abc'
OPTIONS = (
    "encoding=utf-8 startofline nojoinspaces noautoindent backspace=indent,eol,start "
    "tabstop=8 nowrap noshowmode belloff=all"
)
NOTATION = {
    "escape": "Esc",
    "enter": "CR",
    "backspace": "BS",
    "delete": "Del",
    "ctrl+r": "C-R",
    "left": "Left",
    "right": "Right",
    "up": "Up",
    "down": "Down",
    "home": "Home",
    "end": "End",
}

# Fed as typed ("t"), keys break undo steps as a person's would, and a failed command does not
# drop those after it. Starting with "i" also makes "." forget the case before.
SCRIPT = r"""
" Vim would otherwise pause for a second to let each error message be read.
call test_override('ui_delay', 1)
let s:keys = map(s:notation, {_, name -> eval('"\<' . name . '>"')})
function Play(text, line, column, keys)
  enew!
  setlocal bufhidden=wipe undolevels=-1
  if a:text != ''
    call setline(1, split(a:text, "\n", 1))
  endif
  setlocal undolevels=1000
  for name in s:registers[1:]
    " An emptied register keeps its type, so set that first.
    call setreg(name, 'x', 'v')
    call setreg(name, [])
  endfor
  " The last search cannot be cleared, so make it one that finds nothing.
  call setcharsearch({'char': nr2char(1)})
  call cursor(a:line, a:column)
  call feedkeys('i' . join(map(a:keys, {_, key -> get(s:keys, key, key)}), ''), 'ntx')
  let above = line('.') > 1 ? join(getline(1, line('.') - 1), "\n") . "\n" : ''
  let cursor = strchars(above . strpart(getline('.'), 0, col('.') - 1))
  let held = map(copy(s:registers), {_, name -> getreg(name)})
  call add(s:outcomes, [join(getline(1, '$'), "\n"), cursor, held])
endfunction
let s:outcomes = []
for s:case in json_decode(join(readfile('cases.json')))
  call call('Play', s:case)
endfor
call writefile([json_encode(s:outcomes)], 'outcomes.json')
qall!
"""


class Case(NamedTuple):
    """Keys to press in a text, starting in insert mode as the prompt does."""

    text: str
    cursor: int
    keys: list[str]

    def __repr__(self):
        typed = "".join(f"<{NOTATION[key]}>" if key in NOTATION else key for key in self.keys)
        return f"{self.text!r} at {self.cursor}: {typed!r}"


class Outcome(NamedTuple):
    text: str
    cursor: int
    registers: dict[str, str]


def in_ketch(case):
    vim = Vim(case.text, case.cursor)
    for key in case.keys:
        vim.press(key)
    registers = {name: vim.register(name) for name in REGISTERS if vim.register(name)}
    return Outcome(vim.text, vim.cursor, registers)


def in_real_vim(cases, directory):
    (directory / "cases.json").write_text(json.dumps([_arguments(case) for case in cases]))
    (directory / "play.vim").write_text(
        f"set {OPTIONS}\n"
        f"let s:registers = {json.dumps(list(REGISTERS))}\n"
        f"let s:notation = {json.dumps(NOTATION)}\n{SCRIPT}"
    )
    command = ["vim", "-u", "NONE", "-i", "NONE", "-N", "-n", "-es", "-S", "play.vim"]
    # The exit status is not checked: a put from an empty register is enough to make it 1.
    subprocess.run(
        command, cwd=directory, stdin=subprocess.DEVNULL, capture_output=True, timeout=100
    )
    outcomes = json.loads((directory / "outcomes.json").read_text(encoding="utf-8"))
    return [
        Outcome(
            text,
            cursor,
            {name: held for name, held in zip(REGISTERS, registers, strict=True) if held},
        )
        for text, cursor, registers in outcomes
    ]


def _arguments(case):
    *above, line = case.text[: case.cursor].split("\n")
    return [case.text, len(above) + 1, len(line.encode()) + 1, case.keys]
