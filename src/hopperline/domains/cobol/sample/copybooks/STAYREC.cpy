      *> One hotel stay. The arrival day runs 1 Monday to 7 Sunday.
       01  GUEST-STAY.
           05  STAY-FOLIO          PIC 9(7).
           05  STAY-ARRIVAL-DAY    PIC 9.
           05  STAY-NIGHTS         PIC 99.
           05  STAY-ADULTS         PIC 9.
           05  STAY-ROOM-TYPE      PIC X.
               88  STAY-SUITE      VALUE 'S'.
           05  STAY-RATE           PIC 9(4)V99.
           05  STAY-EXTRAS         PIC 9(4)V99.
           05  STAY-DEPOSIT        PIC 9(4)V99.
           05  STAY-CHANNEL        PIC X.
               88  STAY-DIRECT     VALUE 'D' 'W'.
               88  STAY-VIA-AGENT  VALUE 'A'.
