# Builds libspeech_stream, for Android's externalNativeBuild or for a desktop JVM.
cmake_minimum_required(VERSION 3.13)
project(speech_stream C)

set(MODEL_FOLDER "${CMAKE_CURRENT_SOURCE_DIR}/model" CACHE PATH "From edgecombo compile --name model")
add_subdirectory("${MODEL_FOLDER}" model)
add_library(speech_stream SHARED speech_stream.c)
target_link_libraries(speech_stream PRIVATE model)

# The NDK has jni.h on its include path. On a desktop, it is in the JDK.
if(NOT ANDROID)
    find_program(JAVAC javac)
    get_filename_component(JAVAC "${JAVAC}" REALPATH)
    get_filename_component(JNI_HEADERS "${JAVAC}/../../include" ABSOLUTE)
    string(TOLOWER "${CMAKE_SYSTEM_NAME}" system)
    target_include_directories(speech_stream PRIVATE "${JNI_HEADERS}" "${JNI_HEADERS}/${system}")
endif()
