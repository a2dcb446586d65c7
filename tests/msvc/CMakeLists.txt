# The public headers in MSVC's dialect, as far as clang can tell.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_program(CLANG clang)
if(NOT CLANG)
    message(WARNING "Without clang, the headers are not checked in MSVC's dialect.")
    return()
endif()

# Those of MinGW's libraries, without the ones that belong to the compiler itself.
set(folders ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
list(FILTER folders EXCLUDE REGEX "/lib/gcc/.*/include(-fixed)?$")
list(JOIN folders : folders)

add_custom_target(msvc_tests DEPENDS clrheap)
add_test(NAME msvc.headers COMMAND "${Python3_EXECUTABLE}" -B -m unittest test_headers
         WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
set(environment "CLANG=${CLANG}" "LIBRARY_HEADERS=${folders}" "CC=${CMAKE_C_COMPILER}"
    "IMPORT_LIBRARY=$<TARGET_LINKER_FILE:clrheap>" "LAUNCHER=${CMAKE_CROSSCOMPILING_EMULATOR}")
set_tests_properties(msvc.headers PROPERTIES TIMEOUT 300 ENVIRONMENT "${environment}")
