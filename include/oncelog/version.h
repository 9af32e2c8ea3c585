// The release that these headers belong to, for `#if`. Programs written against one release keep
// working in every later one.
#ifndef ONCELOG_VERSION_H_
#define ONCELOG_VERSION_H_

#define ONCELOG_VERSION_MAJOR 1
#define ONCELOG_VERSION_MINOR 1
#define ONCELOG_VERSION_PATCH 0

#define ONCELOG_VERSION_TEXT_(major, minor, patch) #major "." #minor "." #patch
#define ONCELOG_VERSION_EXPAND_(major, minor, patch) ONCELOG_VERSION_TEXT_(major, minor, patch)

// A string literal such as "1.1.0".
#define ONCELOG_VERSION \
  ONCELOG_VERSION_EXPAND_(ONCELOG_VERSION_MAJOR, ONCELOG_VERSION_MINOR, ONCELOG_VERSION_PATCH)

#endif  // ONCELOG_VERSION_H_
