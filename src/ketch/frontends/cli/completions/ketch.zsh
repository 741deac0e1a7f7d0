#compdef ketch

_ketch_offers() {
  case $1 in
#TABLE
    *) return 1 ;;
  esac
}

_ketch() {
  local command=ketch word
  local -a offers
  for word in "${(@)words[2,CURRENT-1]}"; do
    _ketch_offers "$command $word" >/dev/null && command="$command $word"
  done
  offers=($(_ketch_offers "$command:${words[CURRENT-1]}" || _ketch_offers "$command"))
  [[ -n $PREFIX ]] || offers=(${offers:#-*})
  compadd -a offers || _files
}

if [[ $funcstack[1] == _ketch ]]; then _ketch; else compdef _ketch ketch; fi
