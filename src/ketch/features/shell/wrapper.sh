# Runs one command. Standard input is a file with the definitions that earlier commands made and
# then the command. This shell's state is appended to it, on a descriptor that scripts leave alone.
__ketch_save() {
  __ketch_status=$?
  set +aeuvx
  [[ -z $__ketch_saved ]] || return "$__ketch_status"
  __ketch_saved=1
  {
    builtin printf '%s\0' "$PWD"
    builtin declare -f
    # A venv's `deactivate` needs these, and they are not exported.
    builtin declare -p _OLD_VIRTUAL_PATH _OLD_VIRTUAL_PYTHONHOME
    builtin export -n PWD SHLVL SHELLOPTS BASHOPTS __ketch_status
    builtin export -p
    builtin printf '\0'
  } >&247
  return "$__ketch_status"
}
IFS= read -r -d '' __ketch_definitions
IFS= read -r -d '' __ketch_command
exec 247>&0 </dev/null
# On only to parse functions that use it: it would turn `!(command)` into a pattern.
shopt -s extglob
eval "$__ketch_definitions" 2>/dev/null
shopt -u extglob
trap '{ __ketch_save; } 2>/dev/null' EXIT
eval "$__ketch_command"
# Called here too, since the command may have set an exit trap of its own.
{ __ketch_save; } 2>/dev/null
