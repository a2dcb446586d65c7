# The first call through a lazy binding saves its arguments on the stack.
if(NOT WIN32)
    target_link_options(test_stale_library_frames PRIVATE LINKER:-z,now)
endif()

# Without the sanitizer's runtime, this topic skips its cases. Of the cross builds, only x86 can run that.
include(CheckLinkerFlag)
check_linker_flag(C -fsanitize=address HAVE_ADDRESS_SANITIZER)
if(HAVE_ADDRESS_SANITIZER AND (NOT CMAKE_CROSSCOMPILING OR CMAKE_SYSTEM_PROCESSOR STREQUAL "i686"))
    target_compile_options(test_fake_stack PRIVATE -fsanitize=address)
    target_compile_definitions(test_fake_stack PRIVATE SANITIZED)
    target_link_options(test_fake_stack PRIVATE -fsanitize=address)
endif()
