      *> Prescription held on file for repeat dispensing.
       01  PRESCRIPTION.
           05  RX-NUMBER           PIC 9(7).
           05  RX-DRUG-NAME        PIC X(20).
           05  RX-SCHEDULE         PIC 9.
               88  RX-CONTROLLED   VALUE 2 THRU 5.
           05  RX-DIRECTIONS       PIC X(12).
           05  RX-QUANTITY         PIC 9(3).
           05  RX-REFILLS-LEFT     PIC 99.
           05  RX-DAYS-SINCE-FILL  PIC 9(3).
           05  RX-UNIT-PRICE       PIC 9(3)V999.
           05  RX-TIER             PIC 9.
