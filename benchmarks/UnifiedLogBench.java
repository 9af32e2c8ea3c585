// Kafka's storage layer, called in-process as a broker calls it, on the suite's workloads.
// Arguments: an empty directory, the seconds of a burst, and the number of records to read.
// Prints each workload's name and its records a second.

import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.record.FileRecords;
import org.apache.kafka.common.record.MemoryRecords;
import org.apache.kafka.common.record.MemoryRecordsBuilder;
import org.apache.kafka.common.record.Record;
import org.apache.kafka.common.record.RecordBatch;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.server.storage.log.FetchIsolation;
import org.apache.kafka.server.util.KafkaScheduler;
import org.apache.kafka.storage.internals.log.LogConfig;
import org.apache.kafka.storage.internals.log.LogDirFailureChannel;
import org.apache.kafka.storage.internals.log.ProducerStateManagerConfig;
import org.apache.kafka.storage.internals.log.UnifiedLog;
import org.apache.kafka.storage.log.metrics.BrokerTopicStats;

public final class UnifiedLogBench {
  private static final int PERIOD = 128;
  private static final int WARM_UPS = 7;
  private static final int FETCH_BYTES = 1 << 20;
  private static final int DAY_MS = 86_400_000;

  private final byte[][] keys = new byte[PERIOD][16];
  private final byte[][] values = new byte[PERIOD][100];
  private final ByteBuffer buffer = ByteBuffer.allocate(FETCH_BYTES);
  private final KafkaScheduler scheduler = new KafkaScheduler(1);
  private final File parent;
  private final long burstNanos;

  private UnifiedLog log;
  private int written;
  private long writtenSum;

  public static void main(String[] arguments) throws IOException {
    var bench = new UnifiedLogBench(new File(arguments[0]), Double.parseDouble(arguments[1]));
    System.out.println("append1 " + bench.appendRate(1, false));
    System.out.println("append100 " + bench.appendRate(100, false));
    System.out.println("durable1 " + bench.appendRate(1, true));
    System.out.println("read " + bench.readRate(Integer.parseInt(arguments[2])));
  }

  private UnifiedLogBench(File parent, double seconds) {
    this.parent = parent;
    burstNanos = (long) (seconds * 1e9);
    var random = new Random(1);
    for (int i = 0; i < PERIOD; i++) {
      random.nextBytes(keys[i]);
      random.nextBytes(values[i]);
    }
    scheduler.startup();
  }

  // The best burst, each on a new log: the early ones warm up the compiler and the memory.
  private double appendRate(int batch, boolean durable) throws IOException {
    double best = 0;
    for (int burst = 0; burst <= WARM_UPS; burst++) {
      startLog();
      long start = System.nanoTime();
      do {
        append(batch);
        if (durable) log.flush(false);
      } while (System.nanoTime() - start < burstNanos);
      best = Math.max(best, written * 1e9 / (System.nanoTime() - start));
      readBack();
    }
    return best;
  }

  private double readRate(int records) throws IOException {
    startLog();
    while (written < records) append(100);
    double best = 0;
    for (int pass = 0; pass <= 2 * WARM_UPS; pass++) {
      long start = System.nanoTime();
      readBack();
      best = Math.max(best, written * 1e9 / (System.nanoTime() - start));
    }
    return best;
  }

  private void startLog() throws IOException {
    if (log != null) Utils.delete(log.dir());
    File directory = new File(Files.createTempDirectory(parent.toPath(), "").toFile(), "events-0");
    log = UnifiedLog.create(directory, new LogConfig(Map.of()), 0, 0, scheduler,
        new BrokerTopicStats(), Time.SYSTEM, DAY_MS, new ProducerStateManagerConfig(DAY_MS, false),
        DAY_MS, new LogDirFailureChannel(1), true, Optional.empty());
    written = 0;
    writtenSum = 0;
  }

  // Encodes a batch as an idempotent producer does, and appends it as the leader.
  private void append(int records) throws IOException {
    MemoryRecordsBuilder builder =
        MemoryRecords.builder(buffer.clear(), Compression.NONE, 0, 1, (short) 0, written, false);
    long now = System.currentTimeMillis();
    for (int i = 0; i < records; i++, written++) {
      byte[] value = values[written % PERIOD];
      builder.append(now, keys[written % PERIOD], value);
      writtenSum += value[0] + value[value.length - 1];
    }
    log.appendAsLeader(builder.build(), 0);
    log.updateHighWatermark(log.logEndOffset());
  }

  // Fetches everything committed, checks each batch's checksum, and reads both ends of each value.
  private void readBack() throws IOException {
    long next = 0;
    long sum = 0;
    while (next < written) {
      var fetched =
          (FileRecords) log.read(next, FETCH_BYTES, FetchIsolation.TXN_COMMITTED, true).records;
      fetched.readInto(buffer.clear().limit(fetched.sizeInBytes()), 0);
      for (RecordBatch batch : MemoryRecords.readableRecords(buffer).batches()) {
        batch.ensureValid();
        for (Record record : batch) {
          ByteBuffer value = record.value();
          sum += value.get(0) + value.get(value.limit() - 1);
        }
        next = batch.nextOffset();
      }
    }
    if (sum != writtenSum) throw new IllegalStateException("read back other records than written");
  }
}
