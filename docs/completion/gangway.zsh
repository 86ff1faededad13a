#compdef gangway
# Options come from each command's --help, so they cannot fall behind.
local command=$words[2]

case $CURRENT:$command:$words[CURRENT-1]:$PREFIX in
2:*) compadd run start exec stop ps jobs logs wait attach kill forward cp stats refusals allow revoke save build images rmi volume network container agent draft term mcp api ssh-config explain status doctor workspace allocation policy audit metrics ;;
*:*:*:-*) compadd -- ${(f)"$(gangway $command --help | grep -oE -- '--[a-z-]+')"} ;;
*:--profile:*) compadd -- ${(f)"$(gangway policy show 2>/dev/null | sed -n 's/^profile //p')"} ;;
*:--network:*) compadd none proxy bridge ;;
*:--context:*) compadd gateway ;;
*:-e:*) _parameters -g '*export*' ;;
*:audit:--user:*) _users ;;
*:--user:*) compadd caller root image ;;
3:volume:*) compadd create ls rm ;;
3:network:*) compadd create ls rm connect disconnect ;;
3:container:*) compadd ls rm ;;
3:agent:*) compadd claude codex gemini ;;
3:draft:*) compadd ls diff apply rm ;;
4:draft:* | *:--draft:*) compadd -- ${(f)"$(gangway draft ls 2>/dev/null | sed '1d; s/ .*//')"} ;;
3:api:*) compadd enable disable ;;
3:workspace:*) compadd ls path rm prune ;;
3:allocation:*) compadd ls begin end ;;
3:policy:*) compadd check show who-can diff ;;
3:audit:*) compadd list credentials egress trace verify report prune ;;
*:rmi:*) compadd -- ${(f)"$(gangway images 2>/dev/null | sed '1d; /^$/,$d; /^</d; s/ .*//')"} ;;
*:explain:*) compadd run start ;;
*:exec:* | *:stop:* | *:stats:* | 3:jobs:* | 3:logs:* | 3:wait:* | 3:attach:* | 3:kill:* | 3:forward:* | 3:save:* | 3:refusals:* | 3:allow:* | 3:revoke:*) compadd -- ${(f)"$(gangway ps 2>/dev/null | sed '1d; s/ .*//')"} ;;
*) _files ;;
esac
