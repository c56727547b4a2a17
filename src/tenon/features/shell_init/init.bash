# Tenon for bash: `ai PROMPT` asks, `ai fix` hands over the last command that failed, and Tab completes.

function ai {
  if [[ ${1-} == fix && ($# -eq 1 || $2 == -*) ]]; then
    shift
    if [[ -z ${_tenon_failed-} ]]; then
      echo 'ai: no command has failed in this shell yet, or the last one that did is not in the history' >&2
      return 2
    fi
    tenon --cwd "$_tenon_folder" "$@" -- "/shell-fix $_tenon_failed"
  elif [[ $# -eq 0 ]]; then
    tenon
  else
    tenon run "$@"
  fi
}

_tenon_remember() {
  local status=$? argument=$_ entry pattern='^ *[0-9]+[* ] (.*)$'
  entry=$(HISTTIMEFORMAT='' builtin history 1)
  if [[ $entry != "${_tenon_entry-}" ]]; then _tenon_entry=$entry _tenon_argument=$argument; fi
  # 130 is Ctrl+C, and 146 and 148 are Ctrl+Z.
  if [[ $status -ne 0 && $status -ne 130 && $status -ne 146 && $status -ne 148 ]]; then
    # With no new entry, the command was repeated or was kept out of the history. Its last argument tells which.
    if [[ $argument != "${_tenon_argument-}" ]]; then
      _tenon_failed=
    elif [[ $entry =~ $pattern ]]; then
      entry=${BASH_REMATCH[1]}
      if [[ "$entry " != 'ai '* ]]; then _tenon_failed="$status $entry" _tenon_folder=$PWD; fi
    fi
  fi
  return "$status"
}
if [[ ${PROMPT_COMMAND-} != *_tenon_remember* ]]; then
  PROMPT_COMMAND=_tenon_remember${PROMPT_COMMAND:+$'\n'$PROMPT_COMMAND}
fi

# COMPLETIONS

_tenon() {
  local word=${COMP_WORDS[COMP_CWORD]} position=$COMP_CWORD subcommand=${COMP_WORDS[1]} words
  if [[ $1 == ai ]]; then position=0 subcommand=; fi
  words=$(_tenon_words "${COMP_WORDS[COMP_CWORD - 1]}" "$subcommand" "$position")
  if [[ $1 == ai && $COMP_CWORD -eq 1 ]]; then words=fix; fi
  if [[ $word == -* ]]; then words="$words $_tenon_flags"; fi
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}
complete -o default -F _tenon tenon ai
