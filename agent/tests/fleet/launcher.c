/* Embeds a JVM. It is run as: launcher OPTION -cp PATH CLASS */
#include <jni.h>
#include <stdio.h>

int main(int count, char **arguments) {
    char class_path[4096];
    if (count < 5) return 2;
    snprintf(class_path, sizeof class_path, "-Djava.class.path=%s", arguments[3]);
    JavaVMOption options[] = {{arguments[1], NULL}, {class_path, NULL}, {"-Xmx64m", NULL}};
    JavaVMInitArgs settings = {JNI_VERSION_1_8, 3, options, JNI_FALSE};
    JavaVM *vm;
    JNIEnv *env;
    if (JNI_CreateJavaVM(&vm, (void **)&env, &settings) != JNI_OK) return 1;
    jclass program = (*env)->FindClass(env, arguments[4]);
    jmethodID entry = (*env)->GetStaticMethodID(env, program, "main", "([Ljava/lang/String;)V");
    (*env)->CallStaticVoidMethod(env, program, entry, NULL);
    return 0;
}
