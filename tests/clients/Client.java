// What Kafka's Java client must find at a broker. The tests run it on Kafka too, so these are
// Kafka's answers. Arguments: the broker, and a name that is new to it. Run it with -ea.

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.errors.*;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

public final class Client {
  private static final Duration MOMENT = Duration.ofMillis(20);
  private static String broker;
  private static String prefix;
  private static Admin admin;

  private interface Action {
    void run() throws Exception;
  }

  private static void expectFailure(Class<?> wanted, Action action) {
    try {
      action.run();
    } catch (Exception error) {
      for (Throwable cause = error; cause != null; cause = cause.getCause()) {
        if (wanted.isInstance(cause)) return;
      }
      throw new AssertionError("wanted " + wanted, error);
    }
    throw new AssertionError("wanted " + wanted);
  }

  // Kafka applies some changes just after it has answered.
  private static void expectSoon(Object wanted, Callable<Object> observe) throws Exception {
    long deadline = System.nanoTime() + Duration.ofMinutes(2).toNanos();
    for (Object seen; !wanted.equals(seen = observe.call()); Thread.sleep(20)) {
      assert System.nanoTime() < deadline : "wanted " + wanted + ", got " + seen;
    }
  }

  private static Map<String, Object> settings(String... pairs) {
    var settings = new HashMap<String, Object>(Map.of("bootstrap.servers", broker));
    for (String pair : pairs) settings.put(pair.split("=")[0], pair.split("=")[1]);
    return settings;
  }

  private static Producer<String, String> producer(String... pairs) {
    return new KafkaProducer<>(settings(pairs), new StringSerializer(), new StringSerializer());
  }

  private static Producer<String, String> begun(String id, int timeoutMs) {
    var producer = producer("transactional.id=" + id, "transaction.timeout.ms=" + timeoutMs);
    producer.initTransactions();
    producer.beginTransaction();
    return producer;
  }

  private static Consumer<String, String> consumer(String... pairs) {
    var all = settings(pairs);
    all.putAll(Map.of("auto.offset.reset", "earliest", "enable.auto.commit", false));
    all.putAll(Map.of("heartbeat.interval.ms", 100, "fetch.max.wait.ms", 50));
    return new KafkaConsumer<>(all, new StringDeserializer(), new StringDeserializer());
  }

  private static TopicPartition newTopic(String name, Map<String, String> settings)
      throws Exception {
    var partition = new TopicPartition(prefix + name, 0);
    var topic = new NewTopic(partition.topic(), 1, (short) 1).configs(settings);
    admin.createTopics(List.of(topic)).all().get();
    expectSoon(true, () -> admin.listTopics().names().get().contains(partition.topic()));
    return partition;
  }

  private static RecordMetadata send(Producer<String, String> by, TopicPartition to, String value)
      throws Exception {
    return by.send(new ProducerRecord<>(to.topic(), 0, 1000L, "key", value)).get();
  }

  private static void expectRead(String wanted, TopicPartition from, String isolation, long end)
      throws Exception {
    try (var consumer = consumer("isolation.level=" + isolation)) {
      consumer.assign(List.of(from));
      var values = new ArrayList<String>();
      expectSoon(end, () -> consumer.endOffsets(List.of(from)).get(from));
      expectSoon(
          end,
          () -> {
            consumer.poll(MOMENT).forEach(record -> values.add(record.value()));
            return consumer.position(from);
          });
      assert String.join(" ", values).equals(wanted) : isolation + " gives " + values;
    }
  }

  private static void codecs() throws Exception {
    var partition = newTopic("codecs", Map.of());
    var values = new ArrayList<String>();
    for (String codec : List.of("none", "gzip", "snappy", "lz4", "zstd")) {
      values.add(codec.repeat(50_000)); // More than one block of any.
      try (var producer = producer("compression.type=" + codec)) {
        send(producer, partition, values.get(values.size() - 1));
      }
    }
    expectRead(String.join(" ", values), partition, "read_committed", 5);
  }

  private static void isolationAndFencing() throws Exception {
    var partition = newTopic("transactions", Map.of());
    try (var zombie = begun(partition.topic(), 600_000)) {
      send(zombie, partition, "kept");
      zombie.commitTransaction();
      zombie.beginTransaction();
      send(zombie, partition, "aborted");
      zombie.abortTransaction();
      zombie.beginTransaction();
      send(zombie, partition, "open");
      expectRead("kept", partition, "read_committed", 4);
      expectRead("kept aborted open", partition, "read_uncommitted", 5);
      begun(partition.topic(), 600_000).close(Duration.ZERO); // It would wait half a minute to abort.
      expectFailure(ProducerFencedException.class, zombie::commitTransaction);
      zombie.close(Duration.ZERO);
    }
    expectRead("kept", partition, "read_committed", 6);
  }

  private static void timeout() throws Exception {
    var partition = newTopic("timeout", Map.of());
    try (var slow = begun(partition.topic(), 3000)) {
      send(slow, partition, "first");
      expectRead("", partition, "read_committed", 2);
      expectFailure(InvalidProducerEpochException.class, () -> send(slow, partition, "rest"));
      expectFailure(InvalidProducerEpochException.class, slow::commitTransaction);
      slow.close(Duration.ZERO);
    }
    expectRead("", partition, "read_committed", 2);
  }

  private static void hold(Consumer<String, String> member, TopicPartition partition)
      throws Exception {
    member.subscribe(List.of(partition.topic()));
    expectSoon(true, () -> member.poll(MOMENT).isEmpty() && !member.assignment().isEmpty());
  }

  private static void groups() throws Exception {
    var partition = newTopic("groups", Map.of());
    String group = partition.topic();
    var noted = Map.of(partition, new OffsetAndMetadata(7, "note"));
    var old = consumer("group.id=" + group, "group.instance.id=one");
    hold(old, partition);
    ConsumerGroupMetadata replaced = old.groupMetadata();
    try (var heir = consumer("group.id=" + group, "group.instance.id=one");
        var producer = begun(group, 600_000)) {
      hold(heir, partition);
      assert heir.groupMetadata().generationId() == replaced.generationId();
      expectFailure(FencedInstanceIdException.class, () -> expectSoon("", () -> old.poll(MOMENT)));

      ConsumerGroupMetadata stale = heir.groupMetadata();
      heir.enforceRebalance();
      expectSoon(true, () -> heir.poll(Duration.ZERO).isEmpty() && !heir.groupMetadata().equals(stale));
      // That poll has left an OffsetFetch under way, whose answer committed() would take for its own.
      heir.position(partition);
      expectFailure(CommitFailedException.class, () -> producer.sendOffsetsToTransaction(noted, stale));
      producer.abortTransaction();
      producer.beginTransaction();
      producer.sendOffsetsToTransaction(noted, heir.groupMetadata());
      expectFailure(TimeoutException.class, () -> heir.committed(noted.keySet(), Duration.ofMillis(300)));
      producer.commitTransaction();
      assert heir.committed(noted.keySet()).equals(noted);

      var described = admin.describeConsumerGroups(List.of(group)).all().get().get(group);
      assert described.members().iterator().next().groupInstanceId().get().equals("one");
      expectFailure(GroupNotEmptyException.class, () -> admin.deleteConsumerGroups(List.of(group)).all().get());
    }
    old.close();
    admin.removeMembersFromConsumerGroup(group, new RemoveMembersFromConsumerGroupOptions()).all().get();
    assert admin.listConsumerGroupOffsets(group).all().get().get(group).equals(noted);
    assert admin.listGroups().all().get().stream().anyMatch(each -> each.groupId().equals(group));
    admin.deleteConsumerGroups(List.of(group)).all().get();
    assert admin.listConsumerGroupOffsets(group).all().get().get(group).isEmpty();
  }

  private static void topics() throws Exception {
    var partition = newTopic("admin", Map.of("message.timestamp.type", "LogAppendTime"));
    var names = List.of(partition.topic());
    expectFailure(TopicExistsException.class, () -> newTopic("admin", Map.of()));
    expectFailure(InvalidConfigurationException.class, () -> newTopic("bad", Map.of("no.such", "1")));
    try (var producer = producer();
        var consumer = consumer()) {
      send(producer, partition, "deleted");
      long stamp = send(producer, partition, "stamped").timestamp();
      admin.deleteRecords(Map.of(partition, RecordsToDelete.beforeOffset(1))).all().get();
      consumer.assign(List.of(partition));
      var record = consumer.poll(Duration.ofMinutes(2)).iterator().next();
      assert record.offset() == 1 && stamp > 1000 && record.timestamp() == stamp : record;
      assert record.timestampType() == TimestampType.LOG_APPEND_TIME;
      assert consumer.offsetsForTimes(Map.of(partition, stamp)).get(partition).offset() == 1;
      assert consumer.offsetsForTimes(Map.of(partition, stamp + 1)).get(partition) == null;
    }
    var resource = new ConfigResource(ConfigResource.Type.TOPIC, partition.topic());
    var change = new AlterConfigOp(new ConfigEntry("retention.ms", "99999"), AlterConfigOp.OpType.SET);
    admin.incrementalAlterConfigs(Map.of(resource, List.of(change))).all().get();
    var described = List.of(resource);
    expectSoon("99999", () -> admin.describeConfigs(described).all().get().get(resource).get("retention.ms").value());
    admin.createPartitions(Map.of(partition.topic(), NewPartitions.increaseTo(3))).all().get();
    expectSoon(3, () -> admin.describeTopics(names).allTopicNames().get().get(partition.topic()).partitions().size());
    assert admin.describeCluster().nodes().get().size() == 1;
    admin.deleteTopics(names).all().get();
    expectSoon(false, () -> admin.listTopics().names().get().contains(partition.topic()));
  }

  public static void main(String[] arguments) {
    broker = arguments[0];
    prefix = arguments[1] + "-";
    admin = Admin.create(settings());
    try {
      codecs();
      isolationAndFencing();
      timeout();
      groups();
      topics();
      System.out.println("all is as expected");
    } catch (Throwable error) {
      error.printStackTrace();
    }
    System.exit(0);
  }
}
