# Tenon for fish: `ai PROMPT` asks, `ai fix` hands over the last command that failed, and Tab completes.

function ai --description 'Ask Tenon'
    if string match -qr -- '^fix( -.*)?$' "$argv"
        if not set -q _tenon_failed
            echo 'ai: no command has failed in this shell yet' >&2
            return 2
        end
        tenon --cwd $_tenon_folder $argv[2..-1] -- "/shell-fix $_tenon_failed"
    else if set -q argv[1]
        tenon run $argv
    else
        tenon
    end
end

function _tenon_started --on-event fish_preexec
    set -g _tenon_started_in $PWD
end

function _tenon_remember --on-event fish_postexec
    set -l code $status
    # 130 is Ctrl+C, and 146 and 148 are Ctrl+Z.
    if not contains $code 0 130 146 148; and not string match -qr -- '^ai( |$)' $argv[1]
        set -g _tenon_failed "$code $argv[1]"
        set -g _tenon_folder $_tenon_started_in
    end
end

# COMPLETIONS
complete -c ai --wraps 'tenon run'
complete -c ai -n __fish_use_subcommand -a fix -d 'hand over the last command that failed'
