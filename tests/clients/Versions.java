// Sends every version of every request that a broker offers, built from Kafka's own schemas, and
// reads each answer with them. Argument: the broker. Prints how many it has tried.

import java.io.DataInputStream;
import java.net.Socket;
import java.nio.ByteBuffer;
import org.apache.kafka.common.message.ApiMessageType;
import org.apache.kafka.common.message.ApiVersionsResponseData;
import org.apache.kafka.common.protocol.ApiKeys;
import org.apache.kafka.common.protocol.ByteBufferAccessor;
import org.apache.kafka.common.protocol.ObjectSerializationCache;
import org.apache.kafka.common.protocol.types.Schema;
import org.apache.kafka.common.protocol.types.Struct;
import org.apache.kafka.common.protocol.types.TaggedFields;
import org.apache.kafka.common.protocol.types.Type;
import org.apache.kafka.common.record.MemoryRecords;
import org.apache.kafka.common.requests.RequestHeader;
import org.apache.kafka.common.requests.ResponseHeader;

public final class Versions {
  // Each array has one element, each string is `text`, and each number is 1.
  private static Object sample(Type type, String text) {
    if (type instanceof Schema schema) {
      var struct = new Struct(schema);
      for (var field : schema.fields()) struct.set(field, sample(field.def.type, text));
      return struct;
    }
    if (type instanceof TaggedFields) return new java.util.TreeMap<Integer, Object>();
    if (type.isArray()) return new Object[] {sample(type.arrayElementType().get(), text)};
    return switch (type.toString().replaceAll("COMPACT_|NULLABLE_", "")) {
      case "BOOLEAN" -> true;
      case "INT8" -> (Object) (byte) 2; // As a resource's type, a topic.
      case "INT16" -> (Object) (short) 1;
      case "INT32" -> (Object) 1;
      case "INT64" -> (Object) 1L;
      case "STRING" -> text;
      case "BYTES" -> ByteBuffer.allocate(3);
      case "RECORDS" -> MemoryRecords.EMPTY;
      default -> throw new AssertionError("no sample of " + type);
    };
  }

  private static ByteBuffer ask(Socket socket, ApiKeys key, short version, String text)
      throws Exception {
    var request = (Struct) sample(key.messageType.requestSchemas()[version], text);
    var header = new RequestHeader(key, version, "judge", 7);
    var cache = new ObjectSerializationCache();
    int size = header.data().size(cache, header.headerVersion()) + request.sizeOf();
    var bytes = ByteBuffer.allocate(4 + size).putInt(size);
    header.data().write(new ByteBufferAccessor(bytes), cache, header.headerVersion());
    request.writeTo(bytes);
    socket.getOutputStream().write(bytes.array());
    var in = new DataInputStream(socket.getInputStream());
    var answer = ByteBuffer.wrap(in.readNBytes(in.readInt()));
    assert ResponseHeader.parse(answer, key.responseHeaderVersion(version)).correlationId() == 7;
    return answer;
  }

  public static void main(String[] arguments) throws Exception {
    String[] address = arguments[0].split(":");
    var socket = new Socket(address[0], Integer.parseInt(address[1]));
    var listing = new ByteBufferAccessor(ask(socket, ApiKeys.API_VERSIONS, (short) 0, ""));
    int tried = 0;
    for (var api : new ApiVersionsResponseData(listing, (short) 0).apiKeys()) {
      var type = ApiMessageType.fromApiKey(api.apiKey());
      // Kafka 4 has dropped the schemas of a few old versions.
      short oldest = (short) Math.max(api.minVersion(), type.lowestSupportedVersion());
      for (short version = oldest; version <= api.maxVersion(); version++, tried++) {
        var key = ApiKeys.forId(api.apiKey());
        // A group of its own spares each join the wait for the member before.
        var answer = ask(socket, key, version, key == ApiKeys.JOIN_GROUP ? "g" + version : "t");
        Struct response = type.responseSchemas()[version].read(answer);
        assert !answer.hasRemaining() : key + " " + version + " has more than " + response;
      }
    }
    System.out.println(tried);
  }
}
