# For cmake-js: sanitizer builds and the native tests. Users build with binding.gyp.
cmake_minimum_required(VERSION 3.18)
project(tensorglass CXX)

set(SANITIZE "" CACHE STRING "Value for -fsanitize, such as address,undefined")
set(TEST_HEADERS "" CACHE PATH "Folder that holds doctest/doctest.h; builds the native tests")
set(CUPTI_HEADERS "" CACHE PATH "Folder that holds cupti.h, for the native tests")

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra)
if(SANITIZE)
  add_compile_options(-O1 -g -Werror -fsanitize=${SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SANITIZE})
endif()
find_package(Threads REQUIRED)

file(GLOB core_sources CONFIGURE_DEPENDS native/*/*.cc)
file(GLOB binding_sources CONFIGURE_DEPENDS native/binding/*.cc)
list(REMOVE_ITEM core_sources ${binding_sources})

add_library(core OBJECT ${core_sources})
target_include_directories(core PUBLIC native)
target_link_libraries(core PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

add_library(tensorglass SHARED ${binding_sources} ${CMAKE_JS_SRC})
set_target_properties(tensorglass PROPERTIES PREFIX "" SUFFIX ".node")
target_include_directories(tensorglass SYSTEM PRIVATE ${CMAKE_JS_INC})
target_compile_definitions(tensorglass PRIVATE NAPI_VERSION=8 NAPI_CPP_EXCEPTIONS NODE_ADDON_API_CPP_EXCEPTIONS_ALL
                                               NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS)
target_link_libraries(tensorglass PRIVATE core ${CMAKE_JS_LIB})
target_link_options(tensorglass PRIVATE -Wl,-z,nodelete)

if(TEST_HEADERS)
  add_library(machine SHARED test/doubles/machine.cc)
  add_library(nvidia-ml SHARED test/doubles/nvml.cc)
  add_library(cuda SHARED test/doubles/cuda.cc)
  foreach(double nvidia-ml cuda)
    set_target_properties(${double} PROPERTIES SOVERSION 1)
    target_include_directories(${double} PRIVATE native)
    target_link_libraries(${double} PRIVATE machine)
    # glibc frees a finished thread's dynamic thread_locals under a lock that TSan cannot see.
    target_compile_options(${double} PRIVATE -ftls-model=initial-exec)
  endforeach()

  add_library(cupti SHARED test/doubles/cupti.cc)
  set_target_properties(cupti PROPERTIES SOVERSION 13)
  target_include_directories(cupti PRIVATE test)
  target_include_directories(cupti SYSTEM PRIVATE ${CUPTI_HEADERS})
  target_link_libraries(cupti PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

  file(GLOB test_sources CONFIGURE_DEPENDS test/native/*_test.cc)
  add_executable(native_tests test/native/main.cc ${test_sources})
  target_include_directories(native_tests PRIVATE test)
  target_include_directories(native_tests SYSTEM PRIVATE ${TEST_HEADERS})
  target_link_libraries(native_tests PRIVATE core machine cupti)
endif()
