# A user's project. It takes clrheap from GIT_URL or SOURCE_FOLDER if one is given, and else finds it installed.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES C CXX)

if(GIT_URL)
    include(FetchContent)
    FetchContent_Declare(clrheap GIT_REPOSITORY "${GIT_URL}" GIT_TAG main)
    FetchContent_MakeAvailable(clrheap)
elseif(SOURCE_FOLDER)
    add_subdirectory("${SOURCE_FOLDER}" clrheap)
else()
    find_package(clrheap ${WANTED_VERSION} REQUIRED)
endif()

enable_testing()
set(CMAKE_CXX_STANDARD 17)
foreach(library clrheap static)
    foreach(language c cpp)
        add_executable(${language}_${library} main.${language})
        target_link_libraries(${language}_${library} PRIVATE clrheap::${library})
    endforeach()
endforeach()
if(WIN32)
    # Windows looks for a DLL beside the program.
    add_custom_command(TARGET c_clrheap POST_BUILD COMMAND_EXPAND_LISTS VERBATIM
        COMMAND "${CMAKE_COMMAND}" -E copy "$<TARGET_RUNTIME_DLLS:c_clrheap>" "$<TARGET_FILE_DIR:c_clrheap>")
endif()
install(TARGETS c_clrheap)
