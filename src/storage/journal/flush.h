// One round of making the journal durable. The Journal fills it under the store's lock, and it runs
// without that lock.
#ifndef ONCELOG_STORAGE_JOURNAL_FLUSH_H_
#define ONCELOG_STORAGE_JOURNAL_FLUSH_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "storage/journal/journal_file.h"
#include "storage/journal/witness.h"
#include "storage/segments/manifest_file.h"

namespace oncelog::storage {

// Frames that wait to be written to a file.
struct WriteBuffer {
  std::vector<char> memory = {};
  std::size_t size = 0;
  std::uint64_t position = 0;
};

struct Flush {
  struct Part {
    std::shared_ptr<JournalFile> file = {};  // Null if recovery has synced it already.
    SegmentInfo info = {};
    WriteBuffer buffer = {};
    bool to_list = false;  // The manifest lacks the segment, or its length.
  };

  // It opens no file that it cannot do without, and needs memory only to write a recovered segment
  // again. It always lets go of its files. After an error, nothing is known of what reached the
  // disk.
  absl::Status Run(Reserve& reserve, ManifestFile& manifest, Witness& witness);

  std::vector<Part> parts = {};
  Position end = 0;
  std::uint64_t frames = 0;  // How many the journal had written by `end`.
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_JOURNAL_FLUSH_H_
