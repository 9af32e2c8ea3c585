// One file of a SimDisk: what reads see, what is on the platter, and what lies between.
#ifndef ONCELOG_HARNESS_SIM_DISK_FILE_H_
#define ONCELOG_HARNESS_SIM_DISK_FILE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/dice.h"
#include "os/file_image.h"

namespace oncelog::harness {

class SimFile {
 public:
  const os::FileImage& cache() const { return cache_; }
  const os::FileImage& platter() const { return platter_; }

  void Write(std::uint64_t position, std::string_view bytes);
  void Resize(std::uint64_t size);
  std::shared_ptr<char> Map(std::size_t size, bool writable);

  // A sync covers the changes that were made before its start. BeginSync() returns their number.
  std::uint64_t BeginSync();
  void EndSync(std::uint64_t covered);

  // A failed sync: each unsynced sector arrives with the given chance, or never.
  void GiveUp(Dice& dice, int percent_kept);

  // From here on, stores through today's mappings go nowhere.
  void DetachMappings();

  // After DetachMappings(). With `percent_kept` 0 it keeps exactly what was synced.
  void LosePower(Dice& dice, int percent_kept);

 private:
  // An unsynced write or change of size.
  struct Change {
    std::uint64_t position = 0;
    std::uint64_t length = 0;
    std::string bytes = {};  // Empty: `length` zeros.
    std::uint64_t size_after = 0;
  };

  void Record(std::uint64_t position, std::string_view bytes);

  // Turns what was stored through mappings into changes.
  void NoticeStores();

  // Puts bytes `begin` to `end` of the change on the platter.
  void Persist(const Change& change, std::uint64_t begin, std::uint64_t end);
  void PersistByChance(const Change& change, Dice& dice, int percent_kept);
  void Scramble(const Change& change, std::uint64_t from, Dice& dice);

  os::FileImage cache_;
  os::FileImage platter_;  // May be longer than synced_size_, which hides the rest.
  std::uint64_t synced_size_ = 0;
  std::vector<Change> unsynced_;
  std::uint64_t earlier_changes_ = 0;     // How many came before those.
  std::optional<os::FileImage> noticed_;  // While mapped for writing: the cache as last seen.
  bool mapped_ = false;
  bool differs_ = false;  // A sync has failed, so the cache and the platter may differ for good.
};

}  // namespace oncelog::harness

#endif  // ONCELOG_HARNESS_SIM_DISK_FILE_H_
