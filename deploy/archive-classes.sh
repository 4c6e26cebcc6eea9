#!/bin/sh
# Runs in the image's build. It counts words once, and stores the classes that this loads where every JVM can map them,
# which halves the time that a master or a task takes to start.
set -eu
home=/opt/tez-operator
work=$(mktemp -d)
cp -r "$(dirname "$0")"/* "$work"
# A JVM takes the archive only with the same jars in the same order, which a shell's glob gives and Java's does not.
jars=$(printf '%s:' $home/lib/*.jar)
# Tez looks its own host up, which a build's network may not know.
echo "127.0.0.1 localhost $(uname -n)" >"$work/hosts"
JAVA_TOOL_OPTIONS="-XX:DumpLoadedClassList=$work/classes -Djdk.net.hosts.file=$work/hosts" \
  kubectl-tez run --local "$work/ordered-wordcount.yaml"
java -cp "${jars%:}" io.tezoperator.task.ClassList >>"$work/classes"
java -Xshare:dump -Xlog:disable -XX:SharedClassListFile="$work/classes" -XX:SharedArchiveFile=$home/classes.jsa -cp "${jars%:}"
# A JVM that rejects the archive would only warn, and start slowly.
java -Xshare:on -XX:SharedArchiveFile=$home/classes.jsa -cp "$jars$home/extra/*" -version
rm -r "$work"
