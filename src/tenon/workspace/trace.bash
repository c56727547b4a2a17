# Read by bash before each command (as BASH_ENV). It reports, on two private descriptors, what steps.py needs to give
# every simple command its own exit status, and the folder and exported variables at the end.
# It must change nothing for the command, under any `set` option, and be valid in bash 3.2.

__tenon_file=${BASH_SOURCE[0]} __tenon_count=0 __tenon_left=$__tenon_budget __tenon_after=
__tenon_quiet= __tenon_returning= __tenon_level=$BASH_SUBSHELL
__tenon_pid=${BASHPID:-$BASH_SUBSHELL} __tenon_id=${__tenon_parent-}$$ __tenon_top=$__tenon_pid
[[ -z ${__tenon_parent-} ]] || __tenon_top=

__tenon_restore() {  # the user's own BASH_ENV, and nothing of ours in the environment
  if [[ -n $__tenon_env ]]; then export BASH_ENV=$__tenon_env; else unset BASH_ENV; fi
  export -n __tenon_steps __tenon_state __tenon_budget __tenon_parent __tenon_env __tenon_file
}
__tenon_restore
if [[ -f $__tenon_env ]]; then . "$__tenon_env"; fi

# Bash copies a function's whole body at each call, so what is seldom needed has a function of its own.

__tenon_say() {  # kind, PIPESTATUS, text
  local fd job pipes= text=${3:0:2000} folder=${PWD-}
  case $- in *u*) __tenon_job ;; *) job=$! ;; esac
  # Bash opens a pipeline's pipes before this runs: two ends for its first command, three in the middle, one last.
  for fd in /dev/fd/3 /dev/fd/4 /dev/fd/5 /dev/fd/6 /dev/fd/7; do
    if [[ -p $fd && ! $fd -ef /dev/fd/1 ]]; then pipes+=p; fi
  done
  builtin printf '%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n' "$1" "$__tenon_id" "$2" "$pipes" "${#BASH_SOURCE[@]}" "$job" \
    "${EPOCHREALTIME:-0}" "${folder//[$'\t\n']/ }" "${text//$'\n'/$'\036'}" >&"$__tenon_steps" || :
}

__tenon_job() {  # bash 3.2 calls even ${!:-} unbound
  builtin set +u
  job=$!
  builtin set -u
}

__tenon_save() {
  if [[ $__tenon_top == "${BASHPID:-$BASH_SUBSHELL}" ]]; then
    {
      builtin printf '\0%s\0%s\n' "${PWD-}" "${BASH_VERSINFO[0]}"
      builtin export -p
      builtin printf '\0'
    } >&"$__tenon_state" || :
  fi
}

__tenon_step() {  # PIPESTATUS..., then $_, which a function's last argument restores
  local IFS=' ' status="$*" text=$BASH_COMMAND
  status=${status%% : *}
  if [[ $__tenon_pid != "${BASHPID:-$BASH_SUBSHELL}" ]]; then __tenon_forked; fi
  if [[ -n $__tenon_after ]]; then __tenon_follow_up; fi
  __tenon_count=$((__tenon_count + 1)) __tenon_left=$((__tenon_left - 1))
  case $text in trap\ * | exec\ * | bash\ -*) __tenon_prepare ;; esac
  if [[ $__tenon_left -gt 0 ]]; then __tenon_say command "$status" "$text"; else __tenon_stop; fi
}

__tenon_forked() {
  local pid=${BASHPID:-$(builtin trap - DEBUG RETURN; exec /bin/sh -c 'echo $PPID')}  # it gives subshells their order
  __tenon_id=$__tenon_id/$__tenon_count:$((BASH_SUBSHELL - __tenon_level)):$pid
  __tenon_pid=${BASHPID:-$BASH_SUBSHELL} __tenon_level=$BASH_SUBSHELL __tenon_count=0
  if [[ $__tenon_after == trap ]]; then __tenon_after=; fi
  builtin trap -- "$__tenon_on_exit" EXIT
}

__tenon_follow_up() {  # on the command before
  case $__tenon_after in
    trap) __tenon_share_exit ;;
    bash) __tenon_restore ;;
  esac
  __tenon_after=
}

__tenon_prepare() {  # for a command that bears on the trace
  case $text in
    trap\ *DEBUG* | trap\ *RETURN*)  # the command needs these for itself
      __tenon_left=0
      builtin trap - RETURN ;;
    trap\ *) __tenon_after=trap; __tenon_save ;;
    exec\ *) __tenon_save ;;
    bash\ -c\ * | bash\ -[a-z]*c\ *)
      __tenon_after=bash __tenon_parent=$__tenon_id- __tenon_env=${BASH_ENV-} __tenon_budget=$__tenon_left
      export BASH_ENV='$__tenon_file' __tenon_file __tenon_steps __tenon_state __tenon_budget __tenon_parent __tenon_env ;;
  esac
}

__tenon_stop() {
  __tenon_say stop "$status" ''
  __tenon_restore
  __tenon_save
  builtin set +T
  builtin trap - DEBUG
}

__tenon_keep() {  # as __tenon_step. An old bash lets a trap overwrite PIPESTATUS, so write the sum that puts it back.
  local index=0 status
  __tenon_kept=
  for status; do
    if [[ $status == : ]]; then break; fi
    __tenon_kept+="PIPESTATUS[$((index++))]=${status:-0},"
  done
  if [[ -z $__tenon_quiet$__tenon_returning ]]; then __tenon_step "$@"; fi
}

__tenon_share_exit() {  # the command may have set its own EXIT trap: run ours first, then that one
  builtin eval "builtin set -- $(builtin trap -p EXIT)"
  if [[ $# -gt 0 && $3 != *__tenon_* ]]; then
    builtin trap -- "$__tenon_on_exit"$'\n'"$3" EXIT
  elif [[ $# -eq 0 && ${BASH_VERSINFO[0]} -ge 5 ]]; then
    builtin trap -- "$__tenon_on_exit" EXIT
  fi
}

__tenon_end() {  # kind, $?, PIPESTATUS...
  if [[ $1 == exit && $__tenon_left -gt 0 ]]; then builtin trap - DEBUG RETURN; fi  # they would slow each line below
  local IFS=' ' kind=$1 code=$2
  shift 2
  if [[ $kind == return && -n $__tenon_quiet ]]; then return 0; fi
  if [[ $__tenon_left -gt 0 && $__tenon_pid == "${BASHPID:-$BASH_SUBSHELL}" ]]; then __tenon_say "$kind" "$*" "$code"; fi
  if [[ $kind == exit ]]; then
    if [[ $__tenon_after == bash ]]; then __tenon_restore; fi
    __tenon_left=0
    __tenon_save
  fi
  return "$code"
}

# Each redirection hides `set -x` output, and its expansion silences the DEBUG trap for these commands of ours.
# `&&` keeps $? for the command's own trap without tripping `set -e`.
__tenon_on_exit='{ __tenon_end exit "$?" "${PIPESTATUS[@]-}" && [[ 1 ]]; } 2>"${__tenon_quiet:=/dev/null}"'
if [[ -n ${BASH_EXECUTION_STRING-} ]]; then
  set -T
  trap -- "$__tenon_on_exit" EXIT
  # A function's last pipeline is forgotten once it has returned.
  trap '{ __tenon_end return 0 "${PIPESTATUS[@]-}"; __tenon_returning=; } 2>"${__tenon_returning:=/dev/null}"' RETURN
  if [[ ${BASH_VERSINFO[0]} -ge 5 ]]; then
    trap 'case $__tenon_quiet$__tenon_returning in "") __tenon_step "${PIPESTATUS[@]-}" : "$_"; esac 2>/dev/null' DEBUG
  else
    # `case` does the sum and sets no PIPESTATUS of its own. The newline ends a line that the script left open.
    trap $'\n''{ __tenon_keep "${PIPESTATUS[@]-}" : "$_"; case $((${__tenon_kept}0)) in esac; } 2>/dev/null' DEBUG
  fi
fi
