#!/bin/sh
# Runs in the image's build. It counts words and rehearses a cluster's master, and stores the classes that these load
# where every JVM can map them. That halves the time that a master or a task takes to start.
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
JAVA_TOOL_OPTIONS="-XX:DumpLoadedClassList=$work/local -Djdk.net.hosts.file=$work/hosts" \
  kubectl-tez run --local "$work/ordered-wordcount.yaml"
tez-operator master-config "$work/master.pb"
java -XX:DumpLoadedClassList="$work/cluster" -XX:TieredStopAtLevel=1 -Djdk.net.hosts.file="$work/hosts" \
  -Dlog4j.configuration=tez-operator-log4j.properties -cp "${jars%:}" io.tezoperator.master.ArchiveTraining "$work/master.pb" "$work/stage"
java -cp "${jars%:}" io.tezoperator.task.ClassList >"$work/packages"
# Each run numbers its classes from 0, and a list may have no number twice.
sed 's/ id: .*//' "$work/local" "$work/cluster" "$work/packages" | awk '!seen[$0]++' >"$work/classes"
java -Xshare:dump -Xlog:disable -XX:SharedClassListFile="$work/classes" -XX:SharedArchiveFile=$home/classes.jsa -cp "$archived"
# A JVM that rejects the archive would only warn, and start slowly.
java -Xshare:on -XX:SharedArchiveFile=$home/classes.jsa -cp "$jars$home/extra/*" -version
rm -r "$work"
