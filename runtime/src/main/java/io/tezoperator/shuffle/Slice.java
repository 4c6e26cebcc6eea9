package io.tezoperator.shuffle;

import java.io.InputStream;
import org.apache.hadoop.io.DataInputBuffer;

/** Hadoop's view of part of an array, without the lock that its own takes for every byte. */
final class Slice extends DataInputBuffer {
  private byte[] bytes = new byte[0];
  private int position;
  private int end;

  Slice() {
    in = new InputStream() {
      @Override
      public int read() {
        return position < end ? bytes[position++] & 0xff : -1;
      }

      @Override
      public int read(byte[] into, int offset, int length) {
        int count = Math.min(length, end - position);
        System.arraycopy(bytes, position, into, offset, count);
        position += count;
        return count == 0 && length > 0 ? -1 : count;
      }

      @Override
      public int available() {
        return end - position;
      }
    };
  }

  @Override
  public void reset(byte[] array, int length) {
    reset(array, 0, length);
  }

  @Override
  public void reset(byte[] array, int start, int length) {
    bytes = array;
    position = start;
    end = start + length;
  }

  @Override
  public byte[] getData() {
    return bytes;
  }

  @Override
  public int getPosition() {
    return position;
  }

  @Override
  public int getLength() {
    return end;
  }
}
