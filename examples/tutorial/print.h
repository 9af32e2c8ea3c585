// Reading a topic from its start.
#ifndef ONCELOG_EXAMPLES_TUTORIAL_PRINT_H_
#define ONCELOG_EXAMPLES_TUTORIAL_PRINT_H_

#include <oncelog/oncelog.h>

#include <iostream>
#include <string>

inline void Print(const oncelog::Log& log, const std::string& topic) {
  oncelog::Records records;
  oncelog::Offset next = 0;
  do {
    next = log.Read({topic, 0}, next, records).value();
    for (const oncelog::StoredRecord& record : records) {
      std::cout << topic << '@' << record.offset << ' ' << *record.key << ' ' << *record.value
                << '\n';
    }
  } while (!records.empty());
}

#endif  // ONCELOG_EXAMPLES_TUTORIAL_PRINT_H_
