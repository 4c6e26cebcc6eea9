package io.tezoperator.kerberos;

import com.google.common.base.Throwables;
import com.google.protobuf.ByteString;
import io.tezoperator.proto.HiveService;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import javax.security.sasl.Sasl;
import org.apache.hadoop.security.SecurityUtil;
import org.apache.thrift.TConfiguration;
import org.apache.thrift.TException;
import org.apache.thrift.protocol.TBinaryProtocol;
import org.apache.thrift.protocol.TField;
import org.apache.thrift.protocol.TMessage;
import org.apache.thrift.protocol.TMessageType;
import org.apache.thrift.protocol.TProtocol;
import org.apache.thrift.protocol.TProtocolUtil;
import org.apache.thrift.protocol.TStruct;
import org.apache.thrift.protocol.TType;
import org.apache.thrift.transport.TSaslClientTransport;
import org.apache.thrift.transport.TSocket;

/**
 * A connection to one of Hive's services, as the current Kerberos user. Hive's own client would put 80 MB of jars of
 * one version into the image, so a struct here is a plain map from field ids to values.
 */
final class ThriftConnection implements AutoCloseable {
  private static final int TIMEOUT_MILLIS = 30_000;

  private final TProtocol wire;

  ThriftConnection(HiveService service) throws IOException {
    String[] principal = SecurityUtil.getServerPrincipal(service.getPrincipal(), service.getHost()).split("[/@]");
    Map<String, String> sasl = Map.of(Sasl.QOP, "auth-conf,auth-int,auth", Sasl.SERVER_AUTH, "true");
    try {
      TSocket socket = new TSocket(new TConfiguration(), service.getHost(), service.getPort(), TIMEOUT_MILLIS);
      wire = new TBinaryProtocol(
          new TSaslClientTransport("GSSAPI", null, principal[0], principal[1], sasl, null, socket));
      wire.getTransport().open();
    } catch (TException e) {
      throw new IOException(e.getMessage() + " (" + Throwables.getRootCause(e) + ")", e);
    }
  }

  /** The fields are numbered from 1. */
  static Map<Integer, Object> struct(List<?> fields) {
    Map<Integer, Object> struct = new TreeMap<>();
    fields.forEach(field -> struct.put(struct.size() + 1, field));
    return struct;
  }

  static String text(Object value) {
    return value instanceof ByteString bytes ? bytes.toStringUtf8() : String.valueOf(value);
  }

  /** Returns null for a method that returns nothing. */
  Object call(String method, Object... arguments) throws IOException {
    try {
      wire.writeMessageBegin(new TMessage(method, TMessageType.CALL, 0));
      write(struct(List.of(arguments)));
      wire.writeMessageEnd();
      wire.getTransport().flush();
      boolean hasFailed = wire.readMessageBegin().type == TMessageType.EXCEPTION;
      Map<Integer, Object> result = readStruct();
      wire.readMessageEnd();
      // A result is field 0, and each exception that the method declares has a later one. Its message is field 1.
      Object exception = hasFailed ? result : result.get(1);
      if (exception instanceof Map<?, ?> fields) {
        throw new IOException(text(fields.get(1)));
      }
      return result.get(0);
    } catch (TException e) {
      throw new IOException(e);
    }
  }

  private void write(Map<?, ?> struct) throws TException {
    wire.writeStructBegin(new TStruct());
    for (Map.Entry<?, ?> field : struct.entrySet()) {
      short id = ((Integer) field.getKey()).shortValue();
      if (field.getValue() instanceof Map<?, ?> inner) {
        wire.writeFieldBegin(new TField("", TType.STRUCT, id));
        write(inner);
      } else if (field.getValue() instanceof Integer number) {
        wire.writeFieldBegin(new TField("", TType.I32, id));
        wire.writeI32(number);
      } else {
        ByteString bytes =
            field.getValue() instanceof String text ? ByteString.copyFromUtf8(text) : (ByteString) field.getValue();
        wire.writeFieldBegin(new TField("", TType.STRING, id));
        wire.writeBinary(ByteBuffer.wrap(bytes.toByteArray()));
      }
      wire.writeFieldEnd();
    }
    wire.writeFieldStop();
    wire.writeStructEnd();
  }

  private Map<Integer, Object> readStruct() throws TException {
    Map<Integer, Object> struct = new TreeMap<>();
    wire.readStructBegin();
    for (TField field = wire.readFieldBegin(); field.type != TType.STOP; field = wire.readFieldBegin()) {
      switch (field.type) {
        case TType.STRUCT -> struct.put((int) field.id, readStruct());
        case TType.I32 -> struct.put((int) field.id, wire.readI32());
        case TType.I64 -> struct.put((int) field.id, wire.readI64());
        case TType.STRING -> struct.put((int) field.id, ByteString.copyFrom(wire.readBinary()));
        default -> TProtocolUtil.skip(wire, field.type);
      }
      wire.readFieldEnd();
    }
    wire.readStructEnd();
    return struct;
  }

  @Override
  public void close() {
    wire.getTransport().close();
  }
}
