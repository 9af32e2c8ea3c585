import java.io.StringReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.AdminClientConfig;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.config.ConfigException;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Kafka's own Java client, and Java's properties reader, as judges for java_test.cc. */
public class Interop {
  private static final List<String> CODECS = List.of("none", "gzip", "snappy", "lz4", "zstd");

  public static void main(String[] args) throws Exception {
    if (args[0].equals("properties")) {
      printProperties(Path.of(args[1]));
    } else if (args[0].equals("settings")) {
      printSettings();
    } else {
      echo(args[1], args[2], args[3], args[4]);
    }
  }

  private static String hex(byte[] bytes) {
    return bytes == null ? "null" : "x" + HexFormat.of().formatHex(bytes);
  }

  private static String hex(String text) {
    return hex(text.getBytes(StandardCharsets.UTF_8));
  }

  /** Prints NAME=VALUE for each setting's default, and for the extreme numbers that it takes. */
  private static void printSettings() {
    TreeSet<String> lines = new TreeSet<>();
    for (ConfigDef settings :
        List.of(
            ProducerConfig.configDef(), ConsumerConfig.configDef(), AdminClientConfig.configDef())) {
      for (ConfigDef.ConfigKey key : settings.configKeys().values()) {
        Object usual = key.hasDefault() ? key.defaultValue : null;
        if (usual instanceof List<?> list) {
          usual = list.stream().map(Interop::spelled).collect(Collectors.joining(","));
        }
        if (usual != null) lines.add(key.name + "=" + spelled(usual));
        if (key.type != ConfigDef.Type.INT && key.type != ConfigDef.Type.LONG) continue;
        for (long number : new long[] {0, Integer.MAX_VALUE, Long.MAX_VALUE}) {
          try {
            Object value = ConfigDef.parseType(key.name, Long.toString(number), key.type);
            if (key.validator != null) key.validator.ensureValid(key.name, value);
            lines.add(key.name + "=" + number);
          } catch (ConfigException refused) {
            // Then we need not take it either.
          }
        }
      }
    }
    lines.forEach(System.out::println);
  }

  private static String spelled(Object value) {
    return value instanceof Class<?> type ? type.getName() : value.toString();
  }

  /** Prints one line for each of the texts, which zero bytes separate. */
  private static void printProperties(Path file) throws Exception {
    for (String text : Files.readString(file).split("\0")) {
      Properties properties = new Properties();
      properties.load(new StringReader(text));
      Map<String, String> sorted = new TreeMap<>();
      properties.forEach((name, value) -> sorted.put(hex((String) name), hex((String) value)));
      sorted.forEach((name, value) -> System.out.print(name + "=" + value + " "));
      System.out.println();
    }
  }

  /**
   * Prints the committed records of `from` after the group's offsets. Then writes them to `to`,
   * placed by key, once with each codec: each time first in a transaction that it aborts.
   */
  private static void echo(String address, String group, String from, String to) {
    Map<String, Object> config =
        Map.of("bootstrap.servers", address, "group.id", group, "enable.auto.commit", false,
            "isolation.level", "read_committed", "auto.offset.reset", "none");
    var bytes = new ByteArrayDeserializer();
    try (var consumer = new KafkaConsumer<>(config, bytes, bytes)) {
      List<TopicPartition> partitions = consumer.partitionsFor(from).stream()
          .map(info -> new TopicPartition(from, info.partition())).toList();
      consumer.assign(partitions);
      Map<TopicPartition, Long> ends = consumer.endOffsets(partitions);
      List<ConsumerRecord<byte[], byte[]>> records = new ArrayList<>();
      while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
        consumer.poll(Duration.ofMillis(100)).forEach(records::add);
      }
      records.forEach(Interop::print);

      Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
      ends.forEach((partition, end) -> offsets.put(partition, new OffsetAndMetadata(end)));
      for (String codec : CODECS) {
        try (var producer = newProducer(address, group, codec)) {
          producer.initTransactions();
          sendInTransaction(producer, to, records);
          producer.abortTransaction();
          sendInTransaction(producer, to, records);
          producer.sendOffsetsToTransaction(offsets, consumer.groupMetadata());
          producer.commitTransaction();
        }
      }
    }
  }

  private static void print(ConsumerRecord<byte[], byte[]> record) {
    StringBuilder line = new StringBuilder().append(record.partition()).append(' ')
        .append(hex(record.key())).append(' ').append(hex(record.value())).append(' ')
        .append(record.timestamp());
    for (Header header : record.headers()) {
      line.append(' ').append(hex(header.key())).append(':').append(hex(header.value()));
    }
    System.out.println(line);
  }

  private static KafkaProducer<byte[], byte[]> newProducer(
      String address, String id, String codec) {
    Map<String, Object> config =
        Map.of("bootstrap.servers", address, "transactional.id", id, "compression.type", codec);
    return new KafkaProducer<>(config, new ByteArraySerializer(), new ByteArraySerializer());
  }

  private static void sendInTransaction(KafkaProducer<byte[], byte[]> producer, String topic,
      List<ConsumerRecord<byte[], byte[]>> records) {
    producer.beginTransaction();
    for (var record : records) {
      Integer partition = record.key() == null ? record.partition() : null;
      producer.send(new ProducerRecord<>(
          topic, partition, record.timestamp(), record.key(), record.value(), record.headers()));
    }
    producer.flush();
  }
}
