package io.tezoperator.files;

import com.google.protobuf.UnsafeByteOperations;
import io.grpc.Status;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.StreamObserver;
import io.tezoperator.proto.Chunk;
import io.tezoperator.proto.FetchRequest;
import java.io.IOException;
import java.io.InputStream;
import org.apache.hadoop.io.IOUtils;

/** Answers a worker's request for a file. */
public final class FileSender {
  private static final int CHUNK_BYTES = 256 * 1024;

  private FileSender() {}

  /** Sends only as fast as the worker reads, so that a large file never sits in memory. */
  public static void send(FileStore store, FetchRequest request, StreamObserver<Chunk> observer) {
    ServerCallStreamObserver<Chunk> chunks = (ServerCallStreamObserver<Chunk>) observer;
    InputStream file;
    try {
      file = store.open(request.getDigest());
    } catch (IOException e) {
      chunks.onError(Status.NOT_FOUND.withDescription(e.getMessage()).asException());
      return;
    }
    chunks.setOnCancelHandler(() -> IOUtils.closeStream(file));
    chunks.setOnCloseHandler(() -> IOUtils.closeStream(file));
    chunks.setOnReadyHandler(() -> {
      try {
        while (chunks.isReady()) {
          byte[] data = file.readNBytes(CHUNK_BYTES);
          if (data.length == 0) {
            chunks.onCompleted();
            return;
          }
          chunks.onNext(Chunk.newBuilder().setData(UnsafeByteOperations.unsafeWrap(data)).build());
        }
      } catch (IOException e) {
        chunks.onError(Status.INTERNAL.withDescription(e.getMessage()).asException());
      }
    });
  }
}
