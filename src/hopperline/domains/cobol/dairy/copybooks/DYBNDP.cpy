      * PARAMETERS OF THE HYGIENE BAND ROUTINE DYS920.
       01  BND-PARMS.
           05  BND-SCC             PIC 9(4).
           05  BND-BACTO           PIC 9(4).
           05  BND-CONTRACT        PIC X.
           05  BND-SCC-BAND        PIC 9.
           05  BND-BAC-BAND        PIC 9.
           05  BND-GRADE           PIC X.
           05  BND-PPL             PIC S99V999 COMP-3.
