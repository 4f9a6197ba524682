/* The native methods of SpeechStream.java. `model.h` is from `edgecombo compile --name model`. */
#include <jni.h>
#include <string.h>

#include "model.h"

#define METHOD(type, name) JNIEXPORT type JNICALL Java_org_edgecombo_SpeechStream_##name
#define STATE ((model_state *)(*env)->GetDirectBufferAddress(env, state))

METHOD(jint, sampleRate)(JNIEnv *env, jclass owner) { return MODEL_SAMPLE_RATE; }

METHOD(jint, hop)(JNIEnv *env, jclass owner) { return MODEL_HOP; }

METHOD(jint, stateBytes)(JNIEnv *env, jclass owner) { return sizeof(model_state); }

METHOD(jbyteArray, text)(JNIEnv *env, jclass owner, jboolean phrases, jint index) {
    const char *text = !phrases && index < MODEL_LABEL_COUNT ? model_labels[index] : NULL;
#ifdef MODEL_PHRASE_COUNT
    if (phrases && index < MODEL_PHRASE_COUNT) text = model_phrases[index];
#endif
    if (!text) return NULL;
    jsize length = (jsize)strlen(text);
    jbyteArray bytes = (*env)->NewByteArray(env, length);
    if (bytes) (*env)->SetByteArrayRegion(env, bytes, 0, length, (const jbyte *)text);
    return bytes;
}

METHOD(void, resetState)(JNIEnv *env, jclass owner, jobject state) { model_reset(STATE); }

static jboolean give(JNIEnv *env, jobject state, bool is_ready, jfloatArray probabilities) {
    if (is_ready) {
        (*env)->SetFloatArrayRegion(env, probabilities, 0, MODEL_LABEL_COUNT, STATE->probabilities);
    }
    return is_ready;
}

METHOD(jboolean, pushHop)
(JNIEnv *env, jclass owner, jobject state, jshortArray samples, jfloatArray probabilities) {
    int16_t hop[MODEL_HOP];
    (*env)->GetShortArrayRegion(env, samples, 0, MODEL_HOP, hop);
    return give(env, state, model_push(STATE, hop, NULL), probabilities);
}

METHOD(jboolean, flushHop)(JNIEnv *env, jclass owner, jobject state, jfloatArray probabilities) {
    return give(env, state, model_flush(STATE, NULL), probabilities);
}

METHOD(jboolean, isSpotted)(JNIEnv *env, jclass owner, jobject state, jint phrase) {
#ifdef MODEL_PHRASE_COUNT
    return STATE->spotted[phrase] >= model_thresholds[phrase];
#else
    return JNI_FALSE;
#endif
}
