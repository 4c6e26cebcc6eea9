package io.tezoperator.shuffle;

import java.io.DataOutputStream;
import java.io.OutputStream;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Arrays;

/** Records as they are written, in the form that src/shuffle/sort.rs takes. Serializers write to `stream`. */
final class Block extends OutputStream {
  static final VarHandle INTEGER = MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.LITTLE_ENDIAN);
  private static final int HEADER = 12;
  /** Most tasks write little, so a block begins small. */
  private static final int FIRST_SIZE = 16 << 10;

  /** Java's own would take a lock for each write. */
  final DataOutputStream stream = new DataOutputStream(this) {
    @Override
    public void write(int oneByte) {
      Block.this.write(oneByte);
    }

    @Override
    public void write(byte[] from, int offset, int length) {
      Block.this.write(from, offset, length);
    }
  };
  byte[] bytes = new byte[FIRST_SIZE];
  /** Of the whole records. */
  int size;
  private int position;
  private int keyEnd;

  void beginRecord() {
    position = size;
    reserve(HEADER);
    position += HEADER;
  }

  void endKey() {
    keyEnd = position;
  }

  /** Returns the size of key and value. */
  int endRecord(int partition) {
    int start = size;
    INTEGER.set(bytes, start, partition);
    INTEGER.set(bytes, start + 4, keyEnd - start - HEADER);
    INTEGER.set(bytes, start + 8, position - keyEnd);
    size = position;
    return size - start - HEADER;
  }

  /** Goes on in another array, or in a new one if there is none. */
  void restart(byte[] spare) {
    bytes = spare == null ? new byte[FIRST_SIZE] : spare;
    size = 0;
  }

  @Override
  public void write(int oneByte) {
    reserve(1);
    bytes[position++] = (byte) oneByte;
  }

  @Override
  public void write(byte[] from, int offset, int length) {
    reserve(length);
    System.arraycopy(from, offset, bytes, position, length);
    position += length;
  }

  private void reserve(int length) {
    if (length > bytes.length - position) {
      int needed = Math.addExact(position, length);
      bytes = Arrays.copyOf(bytes, Math.max(needed + (needed >> 6), bytes.length + (bytes.length >> 1)));
    }
  }
}
