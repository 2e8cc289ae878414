package host

import "testing"

func TestOnlyALockIsWaitedFor(t *testing.T) {
	for said, locked := range map[string]bool{
		"E: Could not get lock /var/lib/apt/lists/lock. It is held by process 912 (apt-get)": true,
		"dpkg: error: dpkg frontend lock was locked by another process with pid 912":         true,
		"metadata already locked by 912":                                                     true,
		"RPMDB already locked by 912":                                                        true,
		"Failed to obtain rpm transaction lock. Another transaction is in progress.":         true,
		"E: Could not open lock file /var/lib/dpkg/lock - open (30: Read-only file system)":  false,
		"E: Unable to locate package haproxy":                                                false,
		"Error: Unable to find a match: kernel-modules-extra-6.12.0-55.el10_0.x86_64":        false,
	} {
		if lockMessage.MatchString(said) != locked {
			t.Errorf("%q: want locked %t", said, locked)
		}
	}
}
