_ketch_offers() {
  case $1 in
#TABLE
    *) return 1 ;;
  esac
}

_ketch() {
  local command=ketch typed=${COMP_WORDS[COMP_CWORD]} word offers
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    _ketch_offers "$command $word" >/dev/null && command="$command $word"
  done
  offers=$(_ketch_offers "$command:${COMP_WORDS[COMP_CWORD-1]}" || _ketch_offers "$command")
  COMPREPLY=()
  for word in $offers; do
    [[ $word == "$typed"* && ($word != -* || -n $typed) ]] && COMPREPLY+=("$word")
  done
  return 0
}

complete -o default -F _ketch ketch
