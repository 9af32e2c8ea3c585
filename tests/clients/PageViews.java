// A Kafka Streams app with exactly_once_v2. It reads a page's name from each record of "views",
// repartitions by it, counts in windows of a minute, and sends each new count to "counts".
// Arguments: the broker, and a directory for its state. It runs until it is killed.

import java.time.Duration;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.TimeWindows;

public final class PageViews {
  public static void main(String[] arguments) throws InterruptedException {
    var builder = new StreamsBuilder();
    builder
        .<String, String>stream("views")
        .groupBy((user, page) -> page)
        .windowedBy(TimeWindows.ofSizeAndGrace(Duration.ofMinutes(1), Duration.ofDays(1)))
        .count()
        .toStream()
        .map((key, count) -> KeyValue.pair(key.key() + "@" + key.window().start(), "" + count))
        .to("counts");

    var settings = new Properties();
    settings.put("bootstrap.servers", arguments[0]);
    settings.put("application.id", "page-views");
    settings.put("state.dir", arguments[1]);
    settings.put("processing.guarantee", "exactly_once_v2");
    settings.put("default.key.serde", Serdes.StringSerde.class);
    settings.put("default.value.serde", Serdes.StringSerde.class);
    settings.put("statestore.cache.max.bytes", 0);
    // The next life waits for these two. They are the least that Kafka and Streams would take.
    settings.put("session.timeout.ms", 6000);
    settings.put("transaction.timeout.ms", 6000);
    settings.put("heartbeat.interval.ms", 200);
    new KafkaStreams(builder.build(), settings).start();
    Thread.currentThread().join();
  }
}
