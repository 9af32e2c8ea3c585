add_test(NAME docs COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${PROJECT_SOURCE_DIR})
add_test(NAME docs_check COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_test.sh)
if(TARGET deposit)
  add_test(NAME docs_tutorial COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tutorial.sh
           ${PROJECT_SOURCE_DIR}/docs/tutorial.md $<TARGET_FILE_DIR:deposit>)
endif()
