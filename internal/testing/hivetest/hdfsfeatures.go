package hivetest

// StartHDFSFeatures starts a cluster with erasure coding, an encryption zone and a quota. See HdfsFeatures.java.
func StartHDFSFeatures() (*JVM, error) {
	return start("HdfsFeatures", Jars("spark", "hdfs"), "hdfs", nil)
}
