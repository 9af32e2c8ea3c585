// Marks what the shared libraries export. Everything else is hidden.
#ifndef ONCELOG_EXPORT_H_
#define ONCELOG_EXPORT_H_

#define ONCELOG_API __attribute__((visibility("default")))

#endif  // ONCELOG_EXPORT_H_
