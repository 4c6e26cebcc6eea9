package org.apache.hadoop.io.compress;

/**
 * Zstandard without libhadoop, which Hadoop's own class needs and which Maven does not have. Settings, plans and the
 * headers of SequenceFiles name that class, so this one has its name, and our jar comes first on the class path.
 */
public class ZStandardCodec extends io.airlift.compress.zstd.ZstdCodec {}
