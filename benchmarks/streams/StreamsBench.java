// A keyed count on Kafka Streams with exactly_once_v2, which sends each new count as it comes.
// Arguments: the broker, a name, an empty directory, and the number of records in the topic NAME-in.
// It counts them into NAME-out, and prints the records a second over the second half.

import java.time.Duration;
import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.state.Stores;

public final class StreamsBench {
  private static long seen;
  private static volatile long halfwayNanos;
  private static volatile long endNanos;

  public static void main(String[] arguments) throws InterruptedException {
    String name = arguments[1];
    long records = Long.parseLong(arguments[3]);
    var done = new CountDownLatch(1);
    var builder = new StreamsBuilder();
    builder
        .stream(name + "-in", Consumed.with(Serdes.String(), Serdes.ByteArray()))
        .groupByKey()
        .count(Materialized.as(Stores.inMemoryKeyValueStore("counts")))
        .toStream()
        .mapValues(
            count -> {
              if (++seen == records / 2) halfwayNanos = System.nanoTime();
              if (seen == records) {
                endNanos = System.nanoTime();
                done.countDown();
              }
              return count.toString();
            })
        .to(name + "-out", Produced.with(Serdes.String(), Serdes.String()));

    var settings = new Properties();
    settings.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, arguments[0]);
    settings.put(StreamsConfig.APPLICATION_ID_CONFIG, name);
    settings.put(StreamsConfig.STATE_DIR_CONFIG, arguments[2]);
    settings.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2);
    settings.put(StreamsConfig.STATESTORE_CACHE_MAX_BYTES_CONFIG, 0);
    var streams = new KafkaStreams(builder.build(), settings);
    streams.start();
    boolean finished = done.await(10, TimeUnit.MINUTES);
    if (!streams.close(Duration.ofMinutes(1)) || !finished) System.exit(1);
    System.out.println("rate " + (records - records / 2) * 1e9 / (endNanos - halfwayNanos));
  }
}
