# The start of dist/cli.js, which is a shell script and a Node program at once. JavaScript sees this as a comment.
# As Node starts it resets signals, raises the limit on open files, mixes its own descriptors with the inherited ones
# and obeys NODE_OPTIONS. So for `run` the shell first notes what the job must inherit (src/cli/launcher/inherited.ts).
if [ "${1-}" = run ] && [ -r /proc/self/environ ]; then
  # Asked of a child, and first of all: a shell ignores signals of its own, and unblocks all once it has waited.
  tg_state=$(exec sed -nE 's/^Sig(Blk|Ign):.//p' /proc/self/status)
  tg_files=
  for tg_file in /proc/self/fd/*; do
    if [ -L "$tg_file" ] && ! [ "$tg_file" -ef "$0" ]; then tg_files="$tg_files ${tg_file#/proc/self/fd/}"; fi
  done
  export TENSORGLASS_INHERITED="$tg_state $(ulimit -Sn) $tg_files"
  # A shell drops variables whose names it cannot spell, such as bash's exported functions, and sets some of its own.
  { tg_variables=$(base64); } </proc/self/environ 2>/dev/null
  # Linux allows one variable 128 KB.
  if [ -n "$tg_variables" ] && [ "${#tg_variables}" -lt 130000 ]; then
    export TENSORGLASS_ENVIRONMENT="$tg_variables"
    unset NODE_OPTIONS NODE_CHANNEL_FD
  fi
fi
exec node "$0" "$@"
