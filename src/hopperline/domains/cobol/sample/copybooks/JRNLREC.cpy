      *> General ledger journal line.
       01  JOURNAL-LINE.
           05  JNL-ACCOUNT         PIC 9(6).
           05  JNL-ACCOUNT-PARTS REDEFINES JNL-ACCOUNT.
               10  JNL-CLASS       PIC 9.
               10  JNL-DETAIL      PIC 9(5).
           05  JNL-PERIOD          PIC 99.
           05  JNL-SIDE            PIC X.
               88  JNL-DEBIT       VALUE 'D'.
               88  JNL-CREDIT      VALUE 'C'.
           05  JNL-AMOUNT          PIC 9(8)V99.
           05  JNL-NARRATIVE       PIC X(30).
