# Ends Tenon's children once Tenon is gone. Standard input lists process groups ("+ ID" and "- ID") and closes when
# Tenon ends; $1 names the variable that marks the descendants which left their group. See lifetime.py.
trap '' HUP INT TERM

groups=' '
while read -r sign group; do
  case $sign$groups in
    +*) groups="$groups-$group " ;;
    -*" -$group "*) groups="${groups%% -$group *} ${groups#* -$group }" ;;
  esac
done

marked() {
  if [ -e /proc/self/environ ]; then
    printf '%s\n' /proc/[0-9]*/environ | xargs grep -ls "$1=" | cut -d/ -f3
  else
    ps -axEww -o pid=,command= | awk -v name="$1" 'index($0, name "=") { print $1 }'
  fi
}

for signal in TERM KILL KILL; do
  found=
  for target in $groups $(marked "$1"); do
    kill -s $signal -- "$target" && found=yes
  done
  [ "$found" ] || break
  sleep 0.5
done
