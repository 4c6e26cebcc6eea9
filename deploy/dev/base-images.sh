#!/usr/bin/env bash
# Makes the two images that a registry would supply: a pause image and a JRE.
set -euo pipefail
# shellcheck source=deploy/dev/env.sh
. "$(dirname "$0")/env.sh"
work=$DEV/base-images
rm -rf "$work"
mkdir -p "$work"

commit() { # NAME CONFIG_FLAG...; the root file system is $work/NAME
  local container
  container=$(images from scratch)
  images add -q "$container" "$work/$1" / >/dev/null
  images config "${@:2}" "$container"
  images commit -q --rm "$container" "localhost/$1:dev" >/dev/null
}

if [ ! -f "$DEV/pause.tar" ]; then
  mkdir "$work/pause"
  gcc -Os -static -s -o "$work/pause/pause" -x c - <<'EOF'
#include <signal.h>
#include <unistd.h>
static void quit(int number) { _exit(0); }
int main(void) { signal(SIGTERM, quit); signal(SIGCHLD, SIG_IGN); for (;;) pause(); }
EOF
  commit pause --entrypoint '["/pause"]' --cmd '' --user 65535:65535
  images push -q localhost/pause:dev "docker-archive:$work/pause.tar:localhost/pause:dev"
  mv "$work/pause.tar" "$DEV/pause.tar"
fi

if ! images inspect --type image localhost/jre21:dev >/dev/null 2>&1; then
  root=$work/jre21
  mkdir -p "$root"/{bin,etc,tmp}
  chmod 1777 "$root/tmp"
  cp "$(find "$TOOLS/deb" -type f -path '*bin/busybox')" "$root/bin/"
  for applet in $("$root/bin/busybox" --list); do [ -e "$root/bin/$applet" ] || ln -s busybox "$root/bin/$applet"; done
  echo 'root:x:0:0::/:/bin/sh' >"$root/etc/passwd"
  echo 'root:x:0:' >"$root/etc/group"
  echo 'hosts: files dns' >"$root/etc/nsswitch.conf"
  # With all of a real JRE's security providers. Java would look for a missing one in every jar, for half a second.
  "$JDK/bin/jlink" --strip-debug --no-man-pages --no-header-files --output "$root/opt/jre" \
    --add-modules java.se,jdk.unsupported,jdk.management,jdk.naming.dns,jdk.net,jdk.charsets \
    --add-modules java.smartcardio,jdk.crypto.ec,jdk.crypto.cryptoki,jdk.security.auth,jdk.security.jgss
  "$root/opt/jre/bin/java" -Xshare:dump >/dev/null
  ldd "$root"/opt/jre/bin/java "$root"/opt/jre/lib/{server/libjvm,libzip}.so |
    grep -oP '\s\K/(usr/)?lib\S+(?= \(0x)' | sort -u | xargs cp -L --parents -t "$root"
  # Snappy's native library asks for these by their old names, and Java needs the locale for non-ASCII paths.
  cp -rL --parents -t "$root" /lib/"$(gcc -dumpmachine)"/lib{dl.so.2,pthread.so.0,rt.so.1} /usr/lib/locale/C.utf8
  commit jre21 --env PATH=/opt/jre/bin:/usr/local/bin:/bin --env JAVA_HOME=/opt/jre
fi
rm -rf "$work"
