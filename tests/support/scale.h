// For tests that must do less where everything runs several times slower.
#ifndef ONCELOG_TESTS_SUPPORT_SCALE_H_
#define ONCELOG_TESTS_SUPPORT_SCALE_H_

#ifdef __has_feature
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define ONCELOG_CLANG_SANITIZES
#endif
#endif

namespace oncelog::test {

#if defined(ONCELOG_CLANG_SANITIZES) || defined(__SANITIZE_ADDRESS__) || \
    defined(__SANITIZE_THREAD__)
#define ONCELOG_SANITIZED
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

#ifdef NDEBUG
inline constexpr bool kSlowBuild = kSanitized;
#else
inline constexpr bool kSlowBuild = true;
#endif

// A count for a long test: `count` in a release build, and a tenth of it in any other.
constexpr int Scaled(int count) { return kSlowBuild ? (count + 9) / 10 : count; }

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_SUPPORT_SCALE_H_
