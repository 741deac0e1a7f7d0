# Claude Code runs this as a hook: hook.sh FOLDER [wait]. journal.py is the other side.
ask() {
    echo '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}}'
    exit 0
}

[ "${2-}" = wait ] && [ -e "$1/judging" ] && waits=yes || waits=
# A file each, as several may run at once.
file=$(mktemp "$1/XXXXXXXX") && cat > "$file" && mv "$file" "$file.json"
[ -n "$waits" ] || exit 0

# Without a verdict in five seconds, the question goes on the screen.
tries=0
until [ -e "$file.verdict" ]; do
    [ $((tries += 1)) -le 100 ] || ask
    sleep 0.05
done
cat "$file.verdict"
rm -f "$file.verdict"
