// A Kafka Streams app. It reads "ACCOUNT AMOUNT" from each record of "payments", repartitions by
// account, and sends each account's balance to "balances".
// Arguments: the broker, a directory for its state, and its processing.guarantee.

import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.Materialized;

public final class Balances {
  public static void main(String[] arguments) {
    var builder = new StreamsBuilder();
    builder
        .<String, String>stream("payments")
        .map((none, line) -> KeyValue.pair(line.split(" ")[0], line.split(" ")[1]))
        .groupByKey(Grouped.as("accounts"))
        .reduce(
            (sum, amount) -> "" + (Long.parseLong(sum) + Long.parseLong(amount)),
            Materialized.as("sums"))
        .toStream()
        .to("balances");

    var settings = new Properties();
    settings.put("bootstrap.servers", arguments[0]);
    settings.put("application.id", "balances");
    settings.put("state.dir", arguments[1]);
    settings.put("processing.guarantee", arguments[2]);
    settings.put("commit.interval.ms", 100); // The default only with exactly_once_v2.
    settings.put("default.key.serde", Serdes.StringSerde.class);
    settings.put("default.value.serde", Serdes.StringSerde.class);
    var streams = new KafkaStreams(builder.build(), settings);
    streams.setStateListener(
        (state, before) -> {
          if (state == KafkaStreams.State.ERROR) Runtime.getRuntime().halt(1);
        });
    streams.start();
  }
}
