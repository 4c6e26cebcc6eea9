package io.tezoperator.shuffle;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.Deflater;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.Path;
import org.apache.tez.common.TezCommonUtils;
import org.apache.tez.dag.api.TezConfiguration;
import org.apache.tez.runtime.api.Event;
import org.apache.tez.runtime.api.OutputContext;
import org.apache.tez.runtime.library.api.TezRuntimeConfiguration;
import org.apache.tez.runtime.library.common.shuffle.ShuffleUtils;
import org.apache.tez.runtime.library.common.sort.impl.ExternalSorter;
import org.apache.tez.runtime.library.common.sort.impl.IFile;
import org.apache.tez.runtime.library.common.sort.impl.TezSpillRecord;

/** Takes the place of Tez's PipelinedSorter, and leaves the same files, events and counters. */
@SuppressWarnings("unchecked") // Tez declares its serializers with no types.
final class Sorter extends ExternalSorter {
  private final Format format;
  private final Blocks blocks;
  private final Native.Progress progress;
  private final boolean isPipelined;
  private final long budget;
  private final FirstFailure failure = new FirstFailure();
  private final List<FileRun> spills = new ArrayList<>();
  private final List<Event> events = new ArrayList<>();
  /** Counters are slow to change, so these are added to them once for each block. */
  private long uncountedRecords;
  private long uncountedBytes;

  Sorter(OutputContext context, Configuration conf, Format format, int partitions, long budget) throws IOException {
    super(context, conf, partitions, budget);
    this.budget = budget;
    this.format = format;
    blocks = new Blocks(format, budget);
    progress = Native.progressOf(context);
    isPipelined = conf.getBoolean(TezRuntimeConfiguration.TEZ_RUNTIME_PIPELINED_SHUFFLE_ENABLED, false);
    keySerializer.open(blocks.current.stream);
    valSerializer.open(blocks.current.stream);
  }

  @Override
  public void write(Object key, Object value) throws IOException {
    collect(key, value, partitioner.getPartition(key, value, partitions));
  }

  /** As in Tez, several threads of a processor may write at once. */
  private synchronized void collect(Object key, Object value, int partition) throws IOException {
    requireClass("key", key, serializationContext.getKeyClass());
    requireClass("value", value, serializationContext.getValueClass());
    if (partition < 0 || partition >= partitions) {
      throw new IOException("Illegal partition for " + key + " (" + partition + ")");
    }
    Block block = blocks.current;
    block.beginRecord();
    keySerializer.serialize(key);
    block.endKey();
    valSerializer.serialize(value);
    uncountedBytes += block.endRecord(partition);
    uncountedRecords++;
    outputContext.notifyProgress();
    if (blocks.isBlockFull()) {
      failure.guard(this::endBlock);
    }
  }

  private void endBlock() throws IOException {
    count();
    if (blocks.nextBlock()) {
      spill(false);
    }
  }

  private static void requireClass(String what, Object given, Class<?> expected) throws IOException {
    if (given.getClass() != expected) {
      throw new IOException("Type mismatch in " + what + " from map: expected " + expected.getName() + ", received "
          + given.getClass().getName());
    }
  }

  private void count() throws IOException {
    mapOutputRecordCounter.increment(uncountedRecords);
    mapOutputByteCounter.increment(uncountedBytes);
    uncountedRecords = 0;
    uncountedBytes = 0;
    progress.report();
  }

  private void spill(boolean isLast) throws IOException {
    FileRun run = merge(new ArrayList<>(), blocks.take(), nextSpillFile(), combiner != null, isSpillWorthPacking());
    if (finalMergeEnabled) {
      keep(run);
      return;
    }
    int number = numSpills - 1;
    publish(run, mapOutputFile.getSpillIndexFileForWrite(number, 0), number, isLast);
    if (isPipelined && !isLast) {
      outputContext.sendEvents(List.copyOf(events));
      events.clear();
    }
  }

  /**
   * Compressing costs time, so a spill that only this task will read again is left uncompressed. That holds until the
   * spills take half of the heap's size on disk.
   */
  private boolean isSpillWorthPacking() {
    long spilled = spills.stream().mapToLong(FileRun::storedBytes).sum();
    return !finalMergeEnabled || spilled + budget > outputContext.getTotalMemoryAvailableToTask() / 2;
  }

  private Path nextSpillFile() throws IOException {
    spillFilePaths.put(numSpills, mapOutputFile.getSpillFileForWrite(numSpills, -1));
    return spillFilePaths.get(numSpills++);
  }

  private void keep(FileRun spill) {
    spills.add(spill);
    numAdditionalSpills.increment(1);
    additionalSpillBytesWritten.increment(spill.storedBytes());
  }

  @Override
  public synchronized void flush() throws IOException {
    try {
      failure.guard(this::writeTheRest);
    } catch (IOException e) {
      for (FileRun spill : spills) {
        spill.discard();
      }
      cleanup();
      throw e;
    }
  }

  private void writeTheRest() throws IOException {
    count();
    if (finalMergeEnabled) {
      mergeAll();
    } else {
      spill(true);
    }
  }

  /** The last records go straight from memory into the final file, unless they have yet to be combined. */
  private void mergeAll() throws IOException {
    if (combiner != null && !spills.isEmpty()) {
      spill(true);
    }
    int leastSpills = conf.getInt(TezRuntimeConfiguration.TEZ_RUNTIME_COMBINE_MIN_SPILLS, 3);
    boolean combines = combiner != null && (spills.isEmpty() || spills.size() >= leastSpills);
    for (List<FileRun> some = Merge.surplus(spills, conf); !some.isEmpty(); some = Merge.surplus(spills, conf)) {
      keep(merge(some, new ArrayList<>(), nextSpillFile(), false, true));
    }
    finalOutputFile = mapOutputFile.getOutputFileForWrite(0);
    finalIndexFile = mapOutputFile.getOutputIndexFileForWrite(0);
    publish(merge(spills, blocks.take(), finalOutputFile, combines, true), finalIndexFile, 0, true);
  }

  private FileRun merge(List<FileRun> onDisk, List<byte[][]> inMemory, Path file, boolean combines, boolean packs)
      throws IOException {
    onDisk.forEach(run -> additionalSpillBytesRead.increment(run.storedBytes()));
    rfs.mkdirs(file.getParent());
    try (Merge merge = new Merge(format, onDisk, inMemory)) {
      if (combines) {
        return combine(new MergedRecords(merge, progress), file);
      }
      FileRun run = merge.write(file, partitions, !sendEmptyPartitionDetails, packs, progress);
      spilledRecordsCounter.increment(run.records());
      return run;
    } catch (IOException e) {
      rfs.delete(file, false);
      throw e;
    }
  }

  /** A combiner is Java, and takes Tez's own writer. */
  private FileRun combine(MergedRecords records, Path file) throws IOException {
    long[] index = new long[3 * partitions];
    try (FSDataOutputStream output = rfs.create(file, true, 64 << 10)) {
      int withRecords = records.hasNext() ? 0 : records.nextPartition();
      for (int partition = 0; partition < partitions; partition++) {
        index[3 * partition] = output.getPos();
        if (partition != withRecords && sendEmptyPartitionDetails) {
          continue;
        }
        IFile.Writer writer = new IFile.Writer(serializationContext.getKeySerialization(),
            serializationContext.getValSerialization(), output, serializationContext.getKeyClass(),
            serializationContext.getValueClass(), codec, spilledRecordsCounter, null, false);
        if (partition == withRecords) {
          runCombineProcessor(records, writer);
          withRecords = records.nextPartition();
        }
        writer.close();
        index[3 * partition + 1] = writer.getRawLength();
        index[3 * partition + 2] = writer.getCompressedLength();
      }
    }
    return new FileRun(file, index, 0, true);
  }

  /** Writes the index of a file that is for the readers, and makes the events that tell them so. */
  private void publish(FileRun run, Path indexFile, int number, boolean isLast) throws IOException {
    TezSpillRecord index = run.tezIndex();
    index.writeToFile(indexFile, conf, localFs);
    TezSpillRecord.ensureSpillFilePermissions(run.path(), rfs);
    for (int partition = 0; partition < partitions; partition++) {
      outputBytesWithOverheadCounter.increment(run.unpackedBytes(partition));
      if (reportPartitionStats()) {
        partitionStats[partition] += run.unpackedBytes(partition);
      }
    }
    fileOutputByteCounter.increment(run.storedBytes());
    numShuffleChunks.increment(1);
    String folder = outputContext.getUniqueIdentifier() + (finalMergeEnabled ? "" : "_" + number);
    String service = conf.get(TezConfiguration.TEZ_AM_SHUFFLE_AUXILIARY_SERVICE_ID,
        TezConfiguration.TEZ_AM_SHUFFLE_AUXILIARY_SERVICE_ID_DEFAULT);
    Deflater deflater = TezCommonUtils.newBestCompressionDeflater();
    ShuffleUtils.generateEventOnSpill(events, finalMergeEnabled, isLast, outputContext, number, index, partitions,
        sendEmptyPartitionDetails, folder, partitionStats, reportDetailedPartitionStats(), service, deflater);
    deflater.end();
  }

  @Override
  public List<Event> close() throws IOException {
    super.close();
    return events;
  }
}
