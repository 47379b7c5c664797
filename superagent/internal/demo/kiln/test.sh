status=0
check() {
	got=$(sh celsius.sh "$1")
	[ "$got" = "$2" ] || { echo "FAIL: $1 F gave $got C, want $2"; status=1; }
}
check 32 0
check 212 100
check -40 -40
check 1832 1000
[ $status = 0 ] && echo "ok: 4 checks passed"
