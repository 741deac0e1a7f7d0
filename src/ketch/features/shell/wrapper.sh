# Runs one command. $1, $2 and $3 are open files: the functions of earlier commands,
# the command itself, and the place to save this shell's state.
__ketch_save() {
  { local status=$?; set +eux; } 2>/dev/null
  trap - EXIT
  {
    builtin printf '%s\0' "$PWD"
    builtin declare -f
    builtin printf '\0'
    /usr/bin/env -0
    builtin printf '\0'
  } >&"$__ketch_state" 2>/dev/null
  builtin exit "$status"
}
IFS= read -r -d '' __ketch_functions <&"$1"
IFS= read -r -d '' __ketch_command <&"$2"
__ketch_state=$3
set --
shopt -s extglob
eval "$__ketch_functions" 2>/dev/null
trap __ketch_save EXIT
eval "$__ketch_command"
__ketch_save
