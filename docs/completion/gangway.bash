# shellcheck shell=bash
# Options come from each command's --help, so they cannot fall behind.
_gangway() {
	local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
	local command=${COMP_WORDS[1]} words=

	case $COMP_CWORD:$command:$previous:$current in
	1:*) words="run start exec stop ps jobs logs wait attach kill forward cp stats refusals allow revoke save build images rmi volume network container agent draft term mcp api ssh-config explain status doctor workspace allocation policy audit metrics" ;;
	*:*:*:-*) words=$(gangway "$command" --help | grep -oE -- '--[a-z-]+') ;;
	*:--profile:*) words=$(gangway policy show 2>/dev/null | sed -n 's/^profile //p') ;;
	*:--network:*) words="none proxy bridge" ;;
	*:--context:*) words="gateway" ;;
	*:-e:*) words=$(compgen -e) ;;
	*:audit:--user:*) words=$(compgen -u) ;;
	*:--user:*) words="caller root image" ;;
	2:volume:*) words="create ls rm" ;;
	2:network:*) words="create ls rm connect disconnect" ;;
	2:container:*) words="ls rm" ;;
	2:agent:*) words="claude codex gemini" ;;
	2:draft:*) words="ls diff apply rm" ;;
	3:draft:* | *:--draft:*) words=$(gangway draft ls 2>/dev/null | sed '1d; s/ .*//') ;;
	2:api:*) words="enable disable" ;;
	2:workspace:*) words="ls path rm prune" ;;
	2:allocation:*) words="ls begin end" ;;
	2:policy:*) words="check show who-can diff" ;;
	2:audit:*) words="list credentials egress trace verify report prune" ;;
	*:rmi:*) words=$(gangway images 2>/dev/null | sed '1d; /^$/,$d; /^</d; s/ .*//') ;;
	*:explain:*) words="run start" ;;
	*:exec:* | *:stop:* | *:stats:* | 2:jobs:* | 2:logs:* | 2:wait:* | 2:attach:* | 2:kill:* | 2:forward:* | 2:save:* | 2:refusals:* | 2:allow:* | 2:revoke:*) words=$(gangway ps 2>/dev/null | sed '1d; s/ .*//') ;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}
complete -o default -F _gangway gangway
