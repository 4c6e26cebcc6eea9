#!/bin/sh
# Runs in the image's build. It counts words once, and stores the classes that this loads where every JVM can map them,
# which halves the time that a master or a task takes to start.
set -eu
home=/opt/tez-operator
work=$(mktemp -d)
cp -r "$(dirname "$0")"/* "$work"
# Clients often bring other versions of these. They sort last and stay out of the archive, so that a client's jars can
# come before them in a JVM that uses it.
for library in RoaringBitmap aircompressor audience-annotations avro httpclient httpcore jackson metrics-core mssql re2j; do
  for jar in "$home/lib/$library"-*.jar; do mv "$jar" "$home/lib/zz-${jar##*/}"; done
done
# A JVM takes the archive only with the same jars in the same order, which a shell's glob gives and Java's does not.
jars=$(printf '%s:' $home/lib/*.jar)
archived=${jars%%:"$home"/lib/zz-*}
# Tez looks its own host up, which a build's network may not know.
echo "127.0.0.1 localhost $(uname -n)" >"$work/hosts"
JAVA_TOOL_OPTIONS="-XX:DumpLoadedClassList=$work/classes -Djdk.net.hosts.file=$work/hosts" \
  kubectl-tez run --local "$work/ordered-wordcount.yaml"
java -cp "${jars%:}" io.tezoperator.task.ClassList >>"$work/classes"
java -Xshare:dump -Xlog:disable -XX:SharedClassListFile="$work/classes" -XX:SharedArchiveFile=$home/classes.jsa -cp "$archived"
# A JVM that rejects the archive would only warn, and start slowly.
java -Xshare:on -XX:SharedArchiveFile=$home/classes.jsa -cp "$jars$home/extra/*" -version
rm -r "$work"
