// Chronicle Queue on one of the suite's workloads, as WriteTrial() and ReadTrial() run them.
//
// usage: ChronicleBench DIRECTORY append|read BATCH SECONDS RECORDS
//
// DIRECTORY holds the file "records": one period of the suite's payload. A call writes BATCH of
// them as one document. A burst ends after SECONDS, or once it has appended RECORDS. When the
// compiler is warm it prints "ready", and waits for the file "go". Then it prints the rate of one
// more burst.

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import net.openhft.chronicle.bytes.Bytes;
import net.openhft.chronicle.bytes.BytesStore;
import net.openhft.chronicle.core.io.IOTools;
import net.openhft.chronicle.queue.ChronicleQueue;
import net.openhft.chronicle.queue.ExcerptAppender;
import net.openhft.chronicle.queue.ExcerptTailer;
import net.openhft.chronicle.queue.rollcycles.LargeRollCycles;
import net.openhft.chronicle.wire.DocumentContext;

public final class ChronicleBench {
  private static final int PERIOD = 128;
  private static final int KEY_BYTES = 16;
  private static final int RECORD_BYTES = 116;
  private static final int WARM_UPS = Integer.getInteger("warmUps", 4);
  private static final int CALLS_BETWEEN_CLOCKS = 64;

  private final BytesStore<?, ?>[] records = new BytesStore<?, ?>[PERIOD];  // Off the heap.
  private final long[] digests = new long[PERIOD];  // Of both ends of each value.
  private final Path directory;
  private final int batch;
  private final long burstNanos;
  private final long mostRecords;

  public static void main(String[] arguments) throws Exception {
    forbidUsageReports();
    var bench = new ChronicleBench(Path.of(arguments[0]), Integer.parseInt(arguments[2]),
        Double.parseDouble(arguments[3]), Long.parseLong(arguments[4]));
    System.out.println("rate " + (arguments[1].equals("read") ? bench.read() : bench.append()));
  }

  // This runs before any class of Chronicle's is loaded.
  private static void forbidUsageReports() {
    System.setProperty("chronicle.analytics.disable", "true");
    System.setProperty("chronicle.announcer.disable", "true");
    if (ClassLoader.getSystemResource("net/openhft/chronicle/analytics/Analytics.class") != null) {
      throw new IllegalStateException("chronicle-analytics reports usage; take it off the path");
    }
  }

  private ChronicleBench(Path directory, int batch, double seconds, long mostRecords)
      throws IOException {
    this.directory = directory;
    this.batch = batch;
    this.mostRecords = mostRecords;
    burstNanos = (long) (seconds * 1e9);
    byte[] payload = Files.readAllBytes(directory.resolve("records"));
    for (int i = 0; i < PERIOD; i++) {
      byte[] bytes = Arrays.copyOfRange(payload, i * RECORD_BYTES, (i + 1) * RECORD_BYTES);
      records[i] = BytesStore.nativeStoreFrom(bytes);
      digests[i] = records[i].readLong(KEY_BYTES) ^ records[i].readLong(RECORD_BYTES - Long.BYTES);
    }
  }

  private double append() throws Exception {
    double rate = 0;
    for (int burst = 0; burst <= WARM_UPS; burst++) {
      if (burst == WARM_UPS) awaitGo();
      try (ChronicleQueue queue = newQueue()) {
        ExcerptAppender appender = queue.createAppender();
        write(appender, 0);  // It creates the queue's file, which is not timed.
        long start = System.nanoTime();
        long written = fill(appender, batch, burstNanos);
        rate = (written - batch) * 1e9 / (System.nanoTime() - start);
        readBack(queue.createTailer(), written, digestOf(written));
      }
      IOTools.deleteDirWithFiles(directory.resolve("queue").toFile());
    }
    return rate;
  }

  // One tailer makes every pass, so that the file stays mapped.
  private double read() throws Exception {
    double rate = 0;
    try (ChronicleQueue queue = newQueue()) {
      long written = fill(queue.createAppender(), 0, Long.MAX_VALUE);
      long digest = digestOf(written);
      ExcerptTailer tailer = queue.createTailer();
      for (int burst = 0; burst <= WARM_UPS; burst++) {
        if (burst == WARM_UPS) awaitGo();
        long start = System.nanoTime();
        long passes = 0;
        do {
          readBack(tailer.toStart(), written, digest);
          passes++;
        } while (System.nanoTime() - start < burstNanos);
        rate = passes * written * 1e9 / (System.nanoTime() - start);
      }
    }
    return rate;
  }

  private void awaitGo() throws InterruptedException {
    System.out.println("ready");
    while (!Files.exists(directory.resolve("go"))) Thread.sleep(1);
  }

  // Large blocks are mapped seldom, and this roll cycle has a sparse index.
  private ChronicleQueue newQueue() {
    return ChronicleQueue.singleBuilder(directory.resolve("queue"))
        .rollCycle(LargeRollCycles.HUGE_DAILY)
        .blockSize(256 << 20)
        .build();
  }

  // Appends from the record `next` on, and returns how many the queue then holds.
  private long fill(ExcerptAppender appender, long next, long nanos) {
    long start = System.nanoTime();
    do {
      for (int call = 0; call < CALLS_BETWEEN_CLOCKS; call++, next += batch) write(appender, next);
    } while (next < mostRecords && System.nanoTime() - start < nanos);
    return next;
  }

  private void write(ExcerptAppender appender, long first) {
    if (batch == 1) {  // This call is its fastest for one record.
      appender.writeBytes(record(first));
      return;
    }
    try (DocumentContext document = appender.writingDocument()) {
      Bytes<?> bytes = document.wire().bytes();
      for (int i = 0; i < batch; i++) bytes.write(record(first + i));
    }
  }

  private BytesStore<?, ?> record(long number) {
    return records[(int) number & (PERIOD - 1)];
  }

  private long digestOf(long count) {
    long digest = 0;
    for (int i = 0; i < PERIOD; i++) digest += (count + PERIOD - 1 - i) / PERIOD * digests[i];
    return digest;
  }

  // Reads both ends of each value in place.
  private static void readBack(ExcerptTailer tailer, long written, long digest) {
    long count = 0;
    long sum = 0;
    while (true) {
      try (DocumentContext document = tailer.readingDocument()) {
        if (!document.isPresent()) break;
        Bytes<?> bytes = document.wire().bytes();
        long last = bytes.readLimit() - RECORD_BYTES;
        for (long at = bytes.readPosition(); at <= last; at += RECORD_BYTES, count++) {
          sum += bytes.readLong(at + KEY_BYTES) ^ bytes.readLong(at + RECORD_BYTES - Long.BYTES);
        }
      }
    }
    if (count != written || sum != digest) {
      throw new IllegalStateException("read back other records than were written");
    }
  }
}
