# Tenon for zsh: `ai PROMPT` asks, `ai fix` hands over the last command that failed, and Tab completes.

function ai {
  emulate -L zsh
  if [[ $1 == fix && ($# -eq 1 || $2 == -*) ]]; then
    shift
    if [[ -z $_tenon_failed ]]; then
      echo 'ai: no command has failed in this shell yet' >&2
      return 2
    fi
    tenon --cwd "$_tenon_folder" "$@" -- "/shell-fix $_tenon_failed"
  elif [[ $# -eq 0 ]]; then
    tenon
  else
    tenon run "$@"
  fi
}
alias ai='noglob ai'  # so that a question may end in a question mark

_tenon_started() { typeset -g _tenon_command=$1 _tenon_started_in=$PWD }
_tenon_remember() {
  local code=$?
  emulate -L zsh
  # 130 is Ctrl+C, and 146 and 148 are Ctrl+Z.
  if [[ $code != (0|130|146|148) && -n $_tenon_command && "$_tenon_command " != 'ai '* ]]; then
    typeset -g _tenon_failed="$code $_tenon_command" _tenon_folder=$_tenon_started_in
  fi
  typeset -g _tenon_command=
}
autoload -Uz add-zsh-hook
add-zsh-hook preexec _tenon_started
add-zsh-hook precmd _tenon_remember

# COMPLETIONS

_tenon() {
  local context state state_descr line
  local -A opt_args
  _arguments $_tenon_flags '1:command:->command' '*:argument:->argument' && return
  case $service:$state in
    ai:command) compadd fix || _files ;;
    *:command) _describe command _tenon_commands ;;
    *:argument) compadd -- ${=_tenon_words[$line[1]]} || _files ;;
  esac
}
if (( ! $+functions[compdef] )); then
  autoload -Uz compinit && compinit -i
fi
compdef _tenon tenon ai
